"""Keeps viewers from changing the pool. A route is closed to them unless it is listed here."""

from django.contrib.auth.models import User
from django.http import HttpRequest

from gpupool.control.database import query
from gpupool.control.failures import Forbidden
from gpupool.control.models import Session
from gpupool.control.routing import SAFE_METHODS, pattern_of

OWN_SIGN_IN = ("/api/tokens/add", "/api/tokens/*/revoke", "/api/me/password", "/api/sign-in-links")
OWN_LAYOUT = "/api/me/layout"
# What a wrapper needs to see a session to its end, which its owner may have started as a user.
OWN_SESSION = tuple(f"/api/sessions/*/{deed}" for deed in ("orders", "placement", "resume", "end"))
OWN_MOVE = ("/api/moves/*/progress", "/api/moves/*/result")


async def check_viewer(request: HttpRequest, viewer: User) -> None:
    route = pattern_of(request)
    if request.method in SAFE_METHODS or route in (*OWN_SIGN_IN, OWN_LAYOUT):
        return
    if request.resolver_match and route in OWN_SESSION + OWN_MOVE:
        (named,) = request.resolver_match.kwargs.values()
        sessions = Session.objects.filter(user=viewer)
        own = sessions.filter(moves__id=named) if route in OWN_MOVE else sessions.filter(id=named)
        if await query(own.exists):
            return
    raise Forbidden("a viewer may look at the pool, but not change it. Ask an operator for another role.")
