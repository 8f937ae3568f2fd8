"""Django's settings for the site's sign-in, from the environment."""


def sign_in_settings(public_url: str | None) -> dict[str, object]:
    return {}
