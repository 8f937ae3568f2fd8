"""Django's settings for the site's sign-in, from the environment."""

import re
from importlib.util import find_spec

from gpupool.control.sign_in.sources import EVERYONE, LOCAL_BACKEND, Directory, Provider
from gpupool.control.sign_in.variables import Variables
from gpupool.errors import PoolError
from gpupool.wire.people import Role

_ROLES: dict[Role, str] = {"operator": "OPERATORS", "user": "USERS", "viewer": "VIEWERS"}
_HOST = r"([\w.-]+|\[[0-9a-f:]+\])"
_PORT = r"(:[0-9]{1,5})?"
_ISSUER = rf"(?i)(https://{_HOST}|http://(localhost|127\.0\.0\.1|\[::1\])){_PORT}(/[^\s?#]*)?"


def sign_in_settings(public_url: str | None) -> dict[str, object]:
    backends = [LOCAL_BACKEND]  # first, so that local accounts need nothing of the site
    directory = provider = None
    if ldap := Variables("GPUPOOL_LDAP_"):
        directory = _directory(ldap)
        _finish(ldap, "django_auth_ldap", "ldap")
        backends.append("gpupool.control.sign_in.directory.DirectoryBackend")
    if oidc := Variables("GPUPOOL_OIDC_"):
        provider = _provider(oidc, public_url)
        _finish(oidc, "mozilla_django_oidc", "oidc")
        backends.append("gpupool.control.sign_in.provider.ProviderBackend")
    return {"AUTHENTICATION_BACKENDS": backends, "SITE_DIRECTORY": directory, "SITE_PROVIDER": provider}


def _directory(given: Variables) -> Directory:
    example = "a URL like ldaps://ldap.example.org, or several with one scheme"
    urls = given.needed("URL", example).lower().replace(",", " ").split()
    scheme = "ldaps" if urls and urls[0].startswith("ldaps:") else "ldap"
    if not (urls and all(re.fullmatch(rf"{scheme}://{_HOST}{_PORT}/?", url) for url in urls)):
        raise given.wrong("URL", example)
    bind_dn, bind_password = given.text("BIND_DN"), given.secret("BIND_PASSWORD")
    if bind_dn or bind_password:
        given.needed("BIND_DN", "the entry that searches the directory")
        given.needed("BIND_PASSWORD", "the password of the entry that searches the directory")
    groups = _groups(given)
    for role, names in groups.items():
        if any("=" in name for name in names):
            raise given.wrong(_ROLES[role], "the groups' names alone (their cn), with commas between")
    return Directory(
        groups={role: frozenset(map(str.casefold, names)) for role, names in groups.items()},
        links_by_name=given.switch("LINK_BY_NAME", False),
        ca_file=given.certificates("CA_FILE"),
        urls=tuple(urls),
        start_tls=given.switch("START_TLS", True) and scheme == "ldap",
        bind_dn=bind_dn,
        bind_password=bind_password,
        user_base=given.needed("USER_BASE", "where people are, like ou=people,dc=example,dc=org"),
        user_filter=given.matching("USER_FILTER", r"\(.+\)", "(objectClass=*)", "a filter in brackets"),
        name_attribute=given.matching("NAME_ATTRIBUTE", r"[A-Za-z][A-Za-z0-9-]*", "uid", "one like uid"),
        group_base=given.needed("GROUP_BASE", "where groups are, like ou=groups,dc=example,dc=org"),
    )


def _provider(given: Variables, public_url: str | None) -> Provider:
    example = "the provider's issuer, a URL like https://id.example.org/realms/lab"
    issuer = given.matching("ISSUER", _ISSUER, given.needed("ISSUER", example), example)
    if public_url is None:
        raise PoolError(
            "GPUPOOL_OIDC_ISSUER is set, but no public URL for the provider to send people back to. "
            "Set GPUPOOL_PUBLIC_URL to the one that browsers reach this server by."
        )
    given.needed("CLIENT_SECRET", "the secret that the provider gave this pool")
    scopes = given.text("SCOPES", "profile").replace(",", " ").split()
    return Provider(
        groups=_groups(given),
        links_by_name=given.switch("LINK_BY_NAME", False),
        ca_file=given.certificates("CA_FILE"),
        issuer=issuer.removesuffix("/.well-known/openid-configuration").rstrip("/"),
        client_id=given.needed("CLIENT_ID", "the name that the provider knows this pool by"),
        client_secret=given.secret("CLIENT_SECRET"),
        scopes=" ".join(dict.fromkeys(["openid", *scopes])),
        name_claim=given.text("NAME_CLAIM", "preferred_username"),
        groups_claim=given.text("GROUPS_CLAIM", "groups"),
        public_url=public_url,
    )


def _groups(given: Variables) -> dict[Role, frozenset[str]]:
    groups = {role: given.listed(name) for role, name in _ROLES.items()}
    if not any(groups.values()):
        raise PoolError(
            f"no group has a role, so nobody could sign in. Set {given.prefix}USERS to the site's groups "
            f"that may use the pool, or to {EVERYONE} for everyone."
        )
    if EVERYONE in groups["operator"]:
        raise given.wrong("OPERATORS", "groups by name, since not everyone can be an operator")
    return groups


def _finish(given: Variables, package: str, extra: str) -> None:
    given.refuse_unread()
    if find_spec(package) is None:
        raise PoolError(f"the {given.prefix}* settings need the extra `{extra}`. Install 'gpupool[{extra}]'.")
