"""Trades the code that an OIDC provider gave a browser for a person. Needs the extra `oidc`."""

from typing import Any
from urllib.parse import quote

import jwt
import msgspec
import requests
from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest
from django.urls import reverse
from mozilla_django_oidc.auth import OIDCAuthenticationBackend

from gpupool.control.failures import Forbidden
from gpupool.control.sign_in import sources
from gpupool.control.sign_in.admission import admit, unusable
from gpupool.control.sign_in.discovery import WHAT, asking, discover
from gpupool.control.sign_in.links import Person
from gpupool.control.sign_in.sources import PATIENCE_SECONDS, Provider

CALLBACK = "sign-in-callback"
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA"]
_CLOCK_SKEW_SECONDS = 60


class _Tokens(msgspec.Struct):
    id_token: str
    access_token: str


def return_url(provider: Provider) -> str:
    """Behind a proxy, a request does not know its own scheme."""
    return provider.public_url + reverse(CALLBACK)


class ProviderBackend(ModelBackend):
    """A `ModelBackend`, as mozilla-django-oidc's own would keep a disabled account's browsers signed in."""

    def authenticate(  # type: ignore[override]
        self, request: HttpRequest, *, nonce: str, code_verifier: str
    ) -> User | None:
        """Django passes it over for a sign-in with other arguments, such as a password."""
        if (provider := sources.provider()) is None:
            return None
        exchange = _Exchange(provider)
        try:
            with asking():
                user: User | None = exchange.authenticate(request, nonce=nonce, code_verifier=code_verifier)
                return user
        except (jwt.PyJWTError, SuspiciousOperation) as error:
            raise unusable(WHAT, f"its ID token is not valid: {error}") from None


class _Exchange(OIDCAuthenticationBackend):  # type: ignore[misc]
    def __init__(self, provider: Provider) -> None:
        self._provider, self._endpoints = provider, discover(provider)
        self._options: dict[str, Any] = {"timeout": PATIENCE_SECONDS, "verify": provider.ca_file or True}
        super().__init__()

    def get_settings(self, name: str, default: object = None) -> object:
        return {
            "OIDC_OP_USER_ENDPOINT": self._endpoints.userinfo_endpoint,
            "OIDC_OP_JWKS_ENDPOINT": self._endpoints.jwks_uri,
            "OIDC_RP_CLIENT_ID": self._provider.client_id,
            "OIDC_RP_CLIENT_SECRET": self._provider.client_secret,
            "OIDC_RP_SIGN_ALGO": "RS256",  # has the provider's keys used; each has its own algorithm
            "OIDC_AUTHENTICATION_CALLBACK_URL": CALLBACK,
            "OIDC_TIMEOUT": self._options["timeout"],
            "OIDC_VERIFY_SSL": self._options["verify"],
        }.get(name, default)

    def get_token(self, payload: dict[str, str]) -> dict[str, str]:
        """The package's own does not encode the client's name and secret, as RFC 6749 has it."""
        form, basic = {**payload, "redirect_uri": return_url(self._provider)}, None
        if "client_secret_basic" in self._endpoints.token_endpoint_auth_methods_supported:
            basic = quote(form.pop("client_id"), safe=""), quote(form.pop("client_secret"), safe="")
        answer = requests.post(self._endpoints.token_endpoint, form, auth=basic, **self._options)
        if not answer.ok:
            raise unusable(WHAT, f"it answered the code with {answer.status_code} {answer.text[:300]}")
        return msgspec.structs.asdict(msgspec.json.decode(answer.content, type=_Tokens))

    def retrieve_matching_jwk(self, token: str) -> jwt.PyJWK:
        """The package's own needs a key id, which a provider with one key may leave out."""
        answer = requests.get(self._endpoints.jwks_uri, **self._options)
        answer.raise_for_status()
        keys = jwt.PyJWKSet.from_dict(msgspec.json.decode(answer.content, type=dict[str, Any])).keys
        wanted = jwt.get_unverified_header(token).get("kid")
        for key in keys:
            if key.public_key_use != "enc" and wanted in (None, key.key_id):
                return key
        raise jwt.InvalidTokenError("the provider does not list its key")

    def get_payload_data(self, token: str, key: jwt.PyJWK) -> dict[str, Any]:
        """The package's own checks neither issuer nor audience."""
        client = self._provider.client_id
        claims = jwt.decode(
            token,
            key,
            _ALGORITHMS,
            audience=client,
            issuer=self._endpoints.issuer,
            leeway=_CLOCK_SKEW_SECONDS,
        )
        if claims.get("azp", client) != client:
            raise jwt.InvalidTokenError("it was issued to another client")
        return claims

    def get_or_create_user(self, access_token: str, id_token: str, payload: dict[str, Any]) -> User:
        if not (payload.get("sub") and payload.get("exp")):
            raise jwt.InvalidTokenError("it lacks a subject or an expiry")
        claims = payload
        if self._endpoints.userinfo_endpoint:
            more = msgspec.convert(self.get_userinfo(access_token, id_token, payload), dict[str, Any])
            if more.get("sub") != payload["sub"]:
                raise jwt.InvalidTokenError("the user info is of another subject")
            claims = {**more, **payload}
        return admit(self.request, self._person(claims), self._provider)

    def _person(self, claims: dict[str, Any]) -> Person:
        wanted = self._provider.name_claim
        if not (isinstance(name := _claim(claims, wanted), str) and name):
            raise unusable(WHAT, f"GPUPOOL_OIDC_NAME_CLAIM is {wanted}, but it gave {', '.join(claims)}")
        if wanted == "email" and claims.get("email_verified") in (False, "false"):
            raise Forbidden("your email address is not verified. Verify it with the site's provider first.")
        groups = _claim(claims, self._provider.groups_claim)
        listed = groups if isinstance(groups, list | dict) else [groups]
        names = frozenset(group for group in listed if isinstance(group, str))
        return Person(self._provider.issuer, claims["sub"], name, names)


def _claim(claims: object, path: str) -> object:
    """Dots lead into objects, unless they are part of the name, as in a URL."""
    if not isinstance(claims, dict):
        return None
    outer, _, inner = path.partition(".")
    return claims[path] if path in claims else _claim(claims.get(outer), inner)
