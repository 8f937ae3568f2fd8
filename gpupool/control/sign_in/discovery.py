"""Asks an OIDC provider where its endpoints are. Needs the extra `oidc`."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import requests

from gpupool.control.sign_in.admission import unusable
from gpupool.control.sign_in.sources import PATIENCE_SECONDS, Provider

WHAT = "sign-in provider"


class Endpoints(msgspec.Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    token_endpoint_auth_methods_supported: tuple[str, ...] = ("client_secret_basic",)


@contextmanager
def asking() -> Iterator[None]:
    try:
        yield
    except (requests.RequestException, msgspec.DecodeError) as error:
        raise unusable(WHAT, str(error)[:500]) from None


def discover(provider: Provider) -> Endpoints:
    """At each sign-in, so that nobody is sent to a provider that is down."""
    url = f"{provider.issuer}/.well-known/openid-configuration"
    with asking():
        answer = requests.get(url, timeout=PATIENCE_SECONDS, verify=provider.ca_file or True)
        answer.raise_for_status()
        found = msgspec.json.decode(answer.content, type=Endpoints)
    if found.issuer.rstrip("/") != provider.issuer:
        raise unusable(WHAT, f"it calls itself {found.issuer}, but GPUPOOL_OIDC_ISSUER is {provider.issuer}")
    schemes = ("https:", f"{provider.issuer.partition(':')[0]}:")
    for each in (found.authorization_endpoint, found.token_endpoint, found.jwks_uri, found.userinfo_endpoint):
        if each is not None and not each.startswith(schemes):
            raise unusable(WHAT, f"its endpoint {each} is not behind TLS")
    return found
