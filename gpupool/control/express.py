"""A short way through Django for requests about sessions that carry a token, as `gpupool run` makes them.

They need no cookie, and Django's own middleware would take each to a thread and back nine times.
"""

from contextlib import nullcontext
from typing import Any

from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.exception import convert_exception_to_response
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.security import SecurityMiddleware
from django.utils.decorators import async_only_middleware

from gpupool.control import middleware
from gpupool.control.audit.requests import audit
from gpupool.control.guards import Application, Receive, Scope, Send
from gpupool.control.turns import urgently

_SESSIONS = "/api/sessions"


class Express:
    def __init__(self, usual: Application) -> None:
        self._usual = usual
        self._short: Application = _ShortHandler()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_token = any(name == b"authorization" for name, _ in scope["headers"])
        is_post = scope["method"] == "POST"
        handler = (
            self._short if has_token and is_post and scope["path"].startswith(_SESSIONS) else self._usual
        )
        with urgently() if is_post and scope["path"] == _SESSIONS else nullcontext():
            await handler(scope, receive, send)


def add_headers(request: HttpRequest, response: HttpResponse) -> None:
    """Those that the usual way gives."""
    response["Content-Length"] = str(len(response.content))
    middleware.add_policy(_security.process_response(request, response))


class _ShortHandler(ASGIHandler):
    def load_middleware(self, is_async: bool = False) -> None:
        self._view_middleware = self._exception_middleware = self._template_response_middleware = ()
        chain: Any = convert_exception_to_response(self._get_response_async)  # type: ignore[attr-defined]
        for layer in (_checked_host, middleware.api_failures_as_json, audit, _with_headers):
            chain = convert_exception_to_response(layer(chain))
        self._middleware_chain = chain


@async_only_middleware
def _checked_host(get_response: middleware.Handler) -> middleware.Handler:
    async def check(request: HttpRequest) -> HttpResponseBase:
        request.get_host()
        return await get_response(request)

    return check


@async_only_middleware
def _with_headers(get_response: middleware.Handler) -> middleware.Handler:
    async def add(request: HttpRequest) -> HttpResponseBase:
        response = await get_response(request)
        assert isinstance(response, HttpResponse)
        add_headers(request, response)
        return response

    return add


_security = SecurityMiddleware(lambda request: HttpResponse())
