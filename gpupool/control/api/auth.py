"""Finds out who is calling."""

import hmac

from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest
from ninja.utils import check_csrf

from gpupool.control import accounts
from gpupool.control.database import query
from gpupool.control.failures import Forbidden, NotSignedIn


class UserRequest(HttpRequest):
    """A request that `signed_in` has passed."""

    auth: User


async def signed_in(request: HttpRequest) -> User:
    advice = f"Sign in with `gpupool login {own_url(request)}`."
    if "Authorization" in request.headers:
        if owner := await query(accounts.user_of_token, _bearer(request)):
            return owner
        raise NotSignedIn(f"the pool does not accept this token. {advice}")
    user = await request.auser()
    if not isinstance(user, User):
        raise NotSignedIn(f"you are not signed in. {advice}")
    if check_csrf(request) is not None:
        raise Forbidden("the request lacks the page's CSRF token. Reload the page and try again.")
    return user


async def has_join_token(request: HttpRequest) -> bool:
    if not hmac.compare_digest(_bearer(request).encode(), accounts.join_token().encode()):
        raise NotSignedIn(
            "the pool does not accept this join token. Use the one in the file join-token "
            "in the server's GPUPOOL_HOME, or the server's GPUPOOL_JOIN_TOKEN."
        )
    return True


def own_url(request: HttpRequest) -> str:
    """The server as this caller reaches it."""
    public_url: str | None = settings.PUBLIC_URL
    if public_url is not None and public_url.endswith(f"//{request.get_host()}"):
        return public_url  # behind a proxy, only this knows the scheme
    return f"{request.scheme}://{request.get_host()}"


def _bearer(request: HttpRequest) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
