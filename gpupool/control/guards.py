"""Checks that must come before Django or Channels see a connection."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import msgspec
from django.conf import settings

from gpupool.sizes import format_size

Scope = dict[str, Any]
Receive = Callable[[], Awaitable[Mapping[str, Any]]]
Send = Callable[[Mapping[str, Any]], Awaitable[None]]
Application = Callable[..., Any]

# A client reads the refusal only after it has sent everything, so that much more is read and dropped.
_DRAINED_BYTES = 16 << 20


class BodyLimit:
    """Django spools a body of any size to disk before it looks at the request."""

    def __init__(self, inner: Application) -> None:
        self._inner = inner

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = bytearray()
        size, more = 0, True
        while more and size <= _DRAINED_BYTES:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            size += len(message.get("body", b""))
            more = message.get("more_body", False)
            if size <= settings.MAX_BODY_BYTES:
                body += message.get("body", b"")
        if size > settings.MAX_BODY_BYTES:
            await _refuse_body(send)
            return
        unread = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Mapping[str, Any]:
            return unread.pop() if unread else await receive()

        await self._inner(scope, replay, send)


async def _refuse_body(send: Send) -> None:
    detail = f"the request is larger than {format_size(settings.MAX_BODY_BYTES)}. Send a shorter one."
    headers = [(b"content-type", b"application/json"), (b"connection", b"close")]
    await send({"type": "http.response.start", "status": 413, "headers": headers})
    await send({"type": "http.response.body", "body": msgspec.json.encode({"detail": detail})})


class WebsocketGate:
    """Lets through only the pool's own pages. Channels' validators would accept any port of the host."""

    def __init__(self, routes: Mapping[str, Application]) -> None:
        self._routes = routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
        scheme = "https" if scope.get("scheme") == "wss" else "http"
        own_origins = [f"{scheme}://{headers.get(b'host', '')}", *settings.CSRF_TRUSTED_ORIGINS]
        if scope["path"] in self._routes and headers.get(b"origin") in own_origins:
            await self._routes[scope["path"]](scope, receive, send)
        else:
            await receive()
            await send({"type": "websocket.close"})
