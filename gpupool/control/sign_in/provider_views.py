"""Sends a browser to the OIDC provider, and takes it back. Needs the extra `oidc`."""

import re
from typing import Any, NoReturn
from urllib.parse import parse_qsl

from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from mozilla_django_oidc.views import OIDCAuthenticationCallbackView, OIDCAuthenticationRequestView

from gpupool.control.failures import Forbidden
from gpupool.control.sign_in.discovery import discover
from gpupool.control.sign_in.provider import CALLBACK, return_url
from gpupool.control.sign_in.sources import Provider


class Departure(OIDCAuthenticationRequestView):  # type: ignore[misc]
    def __init__(self, provider: Provider) -> None:
        self._endpoint, _, self._query = discover(provider).authorization_endpoint.partition("?")
        self._provider = provider
        super().__init__()

    def get_settings(self, name: str, default: object = None) -> object:
        return {
            "OIDC_OP_AUTHORIZATION_ENDPOINT": self._endpoint,
            "OIDC_RP_CLIENT_ID": self._provider.client_id,
            "OIDC_RP_SCOPES": self._provider.scopes,
            "OIDC_AUTHENTICATION_CALLBACK_URL": CALLBACK,
            "OIDC_USE_PKCE": True,
        }.get(name, default)

    def get_extra_params(self, request: HttpRequest) -> dict[str, str]:
        return {**dict(parse_qsl(self._query)), "redirect_uri": return_url(self._provider)}


class Return(OIDCAuthenticationCallbackView):  # type: ignore[misc]
    def get(self, request: HttpRequest) -> Any:
        if error := request.GET.get("error"):
            # Anyone can write a link to here, so it gets no sentence on to the page.
            code = error if re.fullmatch(r"[a-z_]{1,40}", error) else "no reason given"
            raise Forbidden(
                f"the site's provider did not sign you in ({code}). Try again, or ask an operator."
            )
        if request.GET.get("state") not in request.session.get("oidc_states", {}):
            self.login_failure()
        return super().get(request)

    def login_failure(self) -> NoReturn:
        raise Forbidden("that sign-in has been used, or was begun in another browser. Start again.")

    def login_success(self) -> HttpResponse:
        destination = self.success_url  # taking another user's place empties the session
        login(self.request, self.user)
        return HttpResponseRedirect(destination)
