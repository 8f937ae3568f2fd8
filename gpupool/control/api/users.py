"""Signing in."""

from django.conf import settings
from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from ninja import Router

from gpupool.control import access, accounts
from gpupool.control.api.auth import UserRequest, own_url
from gpupool.control.api.bodies import read, reply
from gpupool.control.database import query
from gpupool.control.failures import NotSignedIn
from gpupool.wire import api

router = Router()


@router.post("/tokens", auth=None)
def create_token(request: HttpRequest) -> HttpResponse:
    # Synchronous, so that hashing the password takes this request's thread and not the loop.
    body = read(request, api.SignIn)
    user = authenticate(request, username=body.username, password=body.password)
    if not isinstance(user, User):
        raise NotSignedIn(
            "the user name or the password is wrong. Try again, or ask an operator to reset it."
        )
    return reply(api.Token(accounts.new_token(user)))


@router.get("/me")
async def show_user(request: UserRequest) -> HttpResponse:
    return reply(api.User(request.auth.username, access.is_operator(request.auth)))


@router.post("/sign-in-links")
async def create_sign_in_link(request: UserRequest) -> HttpResponse:
    url = settings.PUBLIC_URL or own_url(request)
    return reply(api.SignInLink(await query(accounts.new_sign_in_link, request.auth, url)))
