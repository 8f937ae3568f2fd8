"""Finds out who is calling."""

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.http import HttpRequest
from ninja.utils import check_csrf

from gpupool.control import access, accounts
from gpupool.control.api import confinement, session_tokens
from gpupool.control.api.viewers import check_viewer
from gpupool.control.audit.requests import attribute
from gpupool.control.database import query
from gpupool.control.failures import Forbidden, NotSignedIn
from gpupool.control.models import ApiToken, NodeToken
from gpupool.control.people import node_tokens


class UserRequest(HttpRequest):
    """A request that `signed_in` has passed."""

    auth: User
    token: ApiToken | None  # None for a browser's, and a wrapper's


class NodeRequest(HttpRequest):
    """A request that `has_join_token` has passed."""

    auth: NodeToken


async def signed_in(request: UserRequest) -> User:
    request.token = None
    user = await (_tokens_user if "Authorization" in request.headers else _browsers_user)(request)
    attribute(request, user.username)
    if request.token is not None and request.token.allocation is not None:
        await query(confinement.confine, request, user, request.token.allocation)
    if access.role_of(user) == "viewer":
        await check_viewer(request, user)
    return user


async def has_join_token(request: HttpRequest) -> NodeToken:
    token = await query(node_tokens.accepted, _bearer(request))
    attribute(request, f"node-token:{token.id}")
    return token


def own_url(request: HttpRequest) -> str:
    """The server as this caller reaches it."""
    public_url: str | None = settings.PUBLIC_URL
    if public_url is not None and public_url.endswith(f"//{request.get_host()}"):
        return public_url  # behind a proxy, only this knows the scheme
    return f"{request.scheme}://{request.get_host()}"


async def _tokens_user(request: UserRequest) -> User:
    if session := session_tokens.session_named_by(_bearer(request)):
        if owner := await query(session_tokens.owner, request, session):
            return owner
    elif token := await query(accounts.accepted_token, _bearer(request)):
        request.token = token
        return token.user
    raise NotSignedIn(
        "the pool does not accept this token. It may have expired or been revoked, or its user disabled, "
        f"or its allocation ended. {_advice(request)}"
    )


async def _browsers_user(request: HttpRequest) -> User:
    # Not `request.auser()`, whose thread would open a connection of its own.
    user = await query(get_user, request)
    if not isinstance(user, User):
        raise NotSignedIn(f"you are not signed in. {_advice(request)}")
    if check_csrf(request) is not None:
        raise Forbidden("the request lacks the page's CSRF token. Reload the page and try again.")
    return await query(User.objects.select_related("viewer").get, pk=user.pk)


def _advice(request: HttpRequest) -> str:
    return f"Sign in with `gpupool login {own_url(request)}`."


def _bearer(request: HttpRequest) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
