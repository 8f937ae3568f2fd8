"""The panel's page, its files, and the sign-in link that leads to it."""

from functools import cache
from pathlib import Path

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_GET, require_safe
from whitenoise import WhiteNoise

from gpupool.control import accounts
from gpupool.control.failures import Forbidden
from gpupool.control.sign_in.sources import LOCAL_BACKEND
from gpupool.control.sign_in.views import refusal

_STATIC_ROOT = Path(__file__).parent / "static"
_LINK_REFUSED = "that sign-in link has been used, or has expired. Use your password, or get a new link."


@require_safe
@never_cache
@ensure_csrf_cookie
def panel(request: HttpRequest) -> HttpResponse:
    if not request.user.is_authenticated:
        # A link to a window leads there after the sign-in.
        return redirect_to_login(request.get_full_path()) if request.GET else redirect("sign-in")
    return render(request, "control/panel.html", {"built": (_STATIC_ROOT / "panel/panel.js").exists()})


@require_GET  # not HEAD, which would let a link checker use the link up
@never_cache
def follow_sign_in_link(request: HttpRequest) -> HttpResponse:
    if user := accounts.redeem_sign_in_link(request.GET.get("code", "")):
        login(request, user, LOCAL_BACKEND)
    elif not request.user.is_authenticated:
        return refusal(request, Forbidden(_LINK_REFUSED))
    return redirect("panel")


@cache
def _files() -> WhiteNoise:
    # Their names outlive an upgrade, so browsers must ask each time whether they have changed.
    return WhiteNoise(None, root=_STATIC_ROOT, prefix=settings.STATIC_URL, max_age=0)


@require_safe
def static_file(request: HttpRequest, name: str) -> HttpResponse:
    """A view, because WhiteNoise's middleware is synchronous and would hold a thread for each long poll."""
    if (file := _files().files.get(settings.STATIC_URL + name)) is None:
        raise Http404
    found = file.get_response(request.method, request.META)
    return HttpResponse(found.file or b"", status=found.status, headers=dict(found.headers))
