"""Answers the polls of wrappers that have nothing to do, which are nearly all requests, ahead of Django.

Django would give each a thread and three queries. Whatever is at all unusual still goes there.
"""

import asyncio
import logging
import re
from collections.abc import Mapping
from io import BytesIO
from typing import Any

from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpResponse

from gpupool.control import ask, middleware
from gpupool.control.api import session_tokens
from gpupool.control.api.bodies import reply
from gpupool.control.express import add_headers
from gpupool.control.failures import status_of
from gpupool.control.guards import Application, Receive, Scope, Send
from gpupool.errors import PoolError

log = logging.getLogger(__name__)

_ROUTE = re.compile(r"/api/sessions/([0-9a-f]+)/orders")
_USUAL_BODIES = (b"", b"{}")


class QuietPolls:
    def __init__(self, inner: Application) -> None:
        self._inner = inner

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = _ROUTE.fullmatch(scope["path"]) if scope.get("method") == "POST" else None
        if not (route and _is_the_wrappers(request := ASGIRequest(scope, BytesIO()), route[1])):
            await self._inner(scope, receive, send)
            return
        unread = [await receive()]

        async def replay() -> Mapping[str, Any]:
            return unread.pop() if unread else await receive()

        is_usual = unread[0].get("body") in _USUAL_BODIES and not unread[0].get("more_body")
        if is_usual:
            answering, hanging_up = asyncio.create_task(_answer(route[1])), asyncio.ensure_future(receive())
            hanging_up.add_done_callback(lambda _: answering.cancel())
            try:
                await asyncio.wait([answering])
            finally:
                hanging_up.cancel()
            if answering.cancelled():
                return
            if response := answering.result():
                await self._send(request, response, send)
                return
        await self._inner(scope, replay, send)

    async def _send(self, request: ASGIRequest, response: HttpResponse, send: Send) -> None:
        add_headers(request, response)
        headers = [(name.encode(), value.encode()) for name, value in response.items()]
        await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
        await send({"type": "http.response.body", "body": response.content})


def _is_the_wrappers(request: ASGIRequest, session: str) -> bool:
    try:
        request.get_host()
    except DisallowedHost:
        return False
    scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
    return scheme == "Bearer" and session_tokens.session_named_by(token) == session


async def _answer(session: str) -> HttpResponse | None:
    try:
        orders = await ask.orders_if_quiet(session)
    except PoolError as error:
        return reply({"detail": str(error)}, status_of(error))
    except Exception:
        log.exception("session %s: could not answer a poll for orders", session)
        return reply({"detail": middleware.SERVER_FAULT}, 500)
    return None if orders is None else reply(orders)
