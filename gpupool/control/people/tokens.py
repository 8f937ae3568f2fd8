"""Listing, making and revoking API tokens. `accounts` checks them."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import QuerySet

from gpupool.control import access, accounts
from gpupool.control.failures import NotFound
from gpupool.control.models import ApiToken, Session
from gpupool.control.people.allocation_tokens import require_allocation
from gpupool.control.people.names import find_user
from gpupool.errors import PoolError
from gpupool.wire.people import IssuedToken, NewToken, TokenView

MAX_TOKENS = 1000  # of one user. Signing in with a password is never refused for it.


def listed(caller: User, current: ApiToken | None, everyones: bool) -> list[TokenView]:
    if everyones:
        access.require_operator(caller, "list other users' tokens")
    tokens = _within_reach(caller) if everyones else _within_reach(caller).filter(user=caller)
    return [_view(token, current) for token in tokens.order_by("id")]


def add(caller: User, new: NewToken) -> IssuedToken:
    user = caller
    if new.user not in (None, caller.username):
        access.require_operator(caller, "make a token for another user")
        user = find_user(new.user or "")
    allocation = None if new.allocation is None else _allocation(caller, user, new)
    user = allocation.user if allocation else user
    if accounts.standing_tokens().filter(user=user).count() >= MAX_TOKENS:
        raise PoolError(f"{user.username} has {MAX_TOKENS} tokens. Revoke some with `gpupool tokens revoke`.")
    lifetime = None if new.expires_in is None else timedelta(seconds=new.expires_in)
    token, secret = accounts.issue_token(user, new.name, lifetime, allocation)
    return IssuedToken(token.id, token.name, secret, token.allocation_id)


def revoke(caller: User, current: ApiToken | None, token_id: int) -> TokenView:
    if (token := _within_reach(caller).filter(id=token_id).first()) is None:
        raise NotFound(f"you have no token {token_id}. `gpupool tokens` lists them.")
    revoked = _view(token, current)
    token.delete()
    return revoked


def _allocation(caller: User, user: User, new: NewToken) -> Session:
    allocation = access.find_session(user, new.allocation or "")
    if allocation.user != user:
        access.require_operator(caller, "make a token for another user's allocation")
        if new.user is not None:
            raise PoolError(f"{allocation} is not {user.username}'s. Leave out --user.")
    require_allocation(allocation)
    return allocation


def _within_reach(caller: User) -> QuerySet[ApiToken]:
    tokens = accounts.standing_tokens().select_related("user")
    return tokens if access.is_operator(caller) else tokens.filter(user=caller)


def _view(token: ApiToken, current: ApiToken | None) -> TokenView:
    times = token.created_at, token.last_used_at, token.expires_at
    return TokenView(token.id, token.name, token.user.username, *times, token == current, token.allocation_id)
