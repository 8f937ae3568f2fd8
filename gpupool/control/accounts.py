"""Users' tokens and sign-in links, which are stored hashed, and the pool's join token."""

import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.urls import reverse
from django.utils import timezone

from gpupool.control import state_files
from gpupool.control.models import ApiToken, SignInLink

LINK_LIFETIME = timedelta(hours=1)


def admin() -> User:
    defaults = {"is_staff": True, "password": make_password(None)}
    return User.objects.get_or_create(username="admin", defaults=defaults)[0]


def join_token() -> str:
    return settings.JOIN_TOKEN or state_files.read_or_make("join-token", _new_secret)


def new_token(user: User) -> str:
    token = _new_secret()
    ApiToken.objects.create(user=user, digest=_digest(token))
    return token


def user_of_token(token: str) -> User | None:
    return User.objects.filter(api_tokens__digest=_digest(token), is_active=True).first()


def new_sign_in_link(user: User, server_url: str) -> str:
    SignInLink.objects.filter(expires_at__lt=timezone.now()).delete()
    code = _new_secret()
    SignInLink.objects.create(user=user, digest=_digest(code), expires_at=timezone.now() + LINK_LIFETIME)
    # In the query, because a request's path can end up in a log.
    return f"{server_url}{reverse('sign-in-link')}?code={code}"


def redeem_sign_in_link(code: str) -> User | None:
    links = SignInLink.objects.filter(digest=_digest(code), expires_at__gt=timezone.now())
    link = links.filter(user__is_active=True).first()
    # Of two requests with the same link, only one deletes it.
    return link.user if link is not None and links.delete()[0] else None


def _new_secret() -> str:
    # Hex never starts with a dash, which a command line would take for an option.
    return secrets.token_hex(24)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
