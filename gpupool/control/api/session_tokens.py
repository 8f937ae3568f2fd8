"""A session's own token, so that its wrapper is heard and can be told of a kill after its user's has gone."""

from django.contrib.auth.models import User
from django.core.signing import BadSignature, Signer
from django.http import HttpRequest

from gpupool.control import lookups
from gpupool.control.failures import Forbidden
from gpupool.control.routing import pattern_of

_OF_ITS_SESSION = {
    ("GET", "/api/sessions/*"),
    *(("POST", f"/api/sessions/*/{deed}") for deed in ("placement", "orders", "moves", "resume", "end")),
}
_OF_ITS_MOVES = {("GET", "/api/moves/*"), ("POST", "/api/moves/*/progress"), ("POST", "/api/moves/*/result")}
_OF_THE_POOL = {("GET", "/api/gpus")}  # to tell a dead node from a broken link


def issue(session_id: str) -> str:
    return _signer().sign(session_id)


def session_named_by(secret: str) -> str | None:
    try:
        return _signer().unsign(secret)
    except BadSignature:
        return None


def owner(request: HttpRequest, session_id: str) -> User | None:
    """None once the wrapper has reported the end. Refuses a request that is not a wrapper's."""
    session = next((each for each in lookups.sessions([session_id]) if not each.end_reported), None)
    if session is None:
        return None
    route = (request.method, pattern_of(request))
    named = list(request.resolver_match.kwargs.values()) if request.resolver_match else []
    if (
        route in _OF_THE_POOL
        or (route in _OF_ITS_SESSION and named == [session.id])
        or (route in _OF_ITS_MOVES and session.moves.filter(id__in=named).exists())
    ):
        return session.user
    raise Forbidden(f"this token serves only the wrapper of {session}. Use one from `gpupool login`.")


def _signer() -> Signer:
    return Signer(salt="a session's token")
