"""Every HTTP route of the server."""

from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from gpupool.control import pages
from gpupool.control.api.routes import api

urlpatterns = [
    path("", pages.panel, name="panel"),
    path("sign-in", LoginView.as_view(template_name="control/sign_in.html"), name="sign-in"),
    path("sign-in/link", pages.follow_sign_in_link, name="sign-in-link"),
    path("sign-out", LogoutView.as_view(), name="sign-out"),
    path("static/<path:name>", pages.static_file),
    path("api/", api.urls),
]
