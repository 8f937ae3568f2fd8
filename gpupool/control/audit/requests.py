"""Writes each request that may change something to the audit log, whatever its route."""

from asyncio import shield
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.signals import user_logged_in, user_logged_out, user_login_failed
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse, HttpResponseBase, RawPostDataException
from django.utils.decorators import async_only_middleware

from gpupool.control.audit import log
from gpupool.control.audit.summary import fields_of, summary
from gpupool.control.database import query
from gpupool.control.routing import SAFE_METHODS, pattern_of
from gpupool.wire.people import Outcome

Handler = Callable[[HttpRequest], Awaitable[HttpResponseBase]]

_CHATTER = ("/orders", "/progress", "/result", "/placement", "/end", "/try", "/me/layout")
_REPEATED = {"/api/nodes/join": log.KEPT_FOR, "/api/sessions/*/resume": log.REPEAT_WINDOW}
_SIGN_INS_BY_GET = ("/sign-in/link", "/sign-in/oidc/callback")
_SIGN_INS = ("/api/tokens", "/sign-in", *_SIGN_INS_BY_GET)
# Keys of `request.META`. No header can set them, since those get there in capitals.
_ACTOR = "gpupool.actor"
_TARGET = "gpupool.target"
_REFUSAL = "gpupool.refusal"


def attribute(request: HttpRequest, actor: str) -> None:
    """Says who has made the request, once that is proved."""
    request.META[_ACTOR] = actor


def note_target(request: HttpRequest, target: str) -> None:
    request.META[_TARGET] = target


def note_refusal(request: HttpRequest, reason: str) -> None:
    """For a page. The API's answers hold their own reasons."""
    request.META[_REFUSAL] = reason


def address_of(request: HttpRequest) -> str:
    return request.META.get("REMOTE_ADDR") or "unknown"


@receiver([user_logged_in, user_logged_out])
def _attribute_sign_in(request: HttpRequest, user: User | None, **details: object) -> None:
    if user is not None:
        attribute(request, user.username)


@receiver(user_login_failed)
def _note_failed_sign_in(credentials: dict[str, str], request: HttpRequest | None, **details: object) -> None:
    # Only an account's name is kept. Anything else may be a password in the wrong box.
    if request is not None and User.objects.filter(username=credentials.get("username")).exists():
        note_target(request, credentials["username"])


@async_only_middleware
def audit(get_response: Handler) -> Handler:
    async def middleware(request: HttpRequest) -> HttpResponseBase:
        response = None  # and stays so if the client hangs up, which does not stop a change
        try:
            response = await get_response(request)
            return response
        finally:
            if _is_of_interest(request, response):
                await shield(query(_record, request, response))

    return middleware


def _is_of_interest(request: HttpRequest, response: HttpResponseBase | None) -> bool:
    route = pattern_of(request)
    if not route or route.endswith(_CHATTER) or (response is not None and response.status_code == 405):
        return False
    return request.method not in SAFE_METHODS or route in _SIGN_INS_BY_GET


def _record(request: HttpRequest, response: HttpResponseBase | None) -> None:
    route, actor = pattern_of(request), request.META.get(_ACTOR, "")
    answer = _answer(response)
    asked = _asked(request) if actor and route not in _SIGN_INS else {}
    if route == "/api/sessions":  # a wrapper sends every field
        asked = {name: value for name, value in asked.items() if value}
    outcome = _outcome(response, actor)
    # A body that could not be read may have a secret anywhere.
    is_readable = response is None or response.status_code != 400
    reason = request.META.get(_REFUSAL) or str(answer.get("detail", ""))
    deed = log.Deed(
        actor=actor,
        address=address_of(request),
        action=f"{request.method} {route}",
        target=_target(request, asked, answer),
        summary=summary(asked) if is_readable else "",
        outcome=outcome,
        reason="the client hung up" if response is None else reason,
    )
    log.record(deed, _REPEATED.get(route))


def _asked(request: HttpRequest) -> dict[str, Any]:
    with suppress(RawPostDataException):
        return fields_of(request.body)
    return {}


def _answer(response: HttpResponseBase | None) -> dict[str, Any]:
    return fields_of(response.content) if isinstance(response, HttpResponse) else {}


def _outcome(response: HttpResponseBase | None, actor: str) -> Outcome:
    if response is None:
        return "unknown"
    if response.status_code >= 500:
        return "failed"
    # The sign-in page answers a wrong password with itself.
    return "done" if response.status_code < 400 and actor else "refused"


def _target(request: HttpRequest, asked: dict[str, Any], answer: dict[str, Any]) -> str:
    """What the path names, or else what was made, or else what the body names."""
    in_path = request.resolver_match.kwargs.values() if request.resolver_match else ()
    in_body = (asked.get(field) for field in ("name", "username", "user", "group"))
    candidates = (request.META.get(_TARGET), " ".join(map(str, in_path)), answer.get("id"), *in_body)
    return next((str(each) for each in candidates if each and isinstance(each, str | int)), "")
