"""`/healthz`, for load balancers. It comes before Django, since they know the server by no allowed name."""

import asyncio

from django.db import Error

from gpupool.control import ask
from gpupool.control.database import query
from gpupool.control.failures import Unavailable
from gpupool.control.guards import Application, Receive, Scope, Send
from gpupool.control.models import Node

_PATIENCE_SECONDS = 2.0


class Health:
    def __init__(self, inner: Application) -> None:
        self._inner = inner

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] != "/healthz":
            await self._inner(scope, receive, send)
            return
        trouble = await _trouble()
        headers = [(b"content-type", b"text/plain"), (b"cache-control", b"no-store")]
        await send({"type": "http.response.start", "status": 503 if trouble else 200, "headers": headers})
        await send({"type": "http.response.body", "body": f"{trouble or 'ok'}\n".encode()})


async def _trouble() -> str | None:
    for part, probe in (("database", lambda: query(Node.objects.exists)), ("controller", ask.ping)):
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await probe()
        except (Error, Unavailable, TimeoutError):
            return f"no {part} answers"
    return None
