"""The tokens that agents join with. The pool's join token is one, and gets its row when first needed."""

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from gpupool.control import accounts, kept_values
from gpupool.control.failures import NotFound, NotSignedIn
from gpupool.control.models import Node, NodeToken
from gpupool.errors import PoolError
from gpupool.wire.people import IssuedToken, NodeTokenView

JOIN_TOKEN_NAME = "join-token"
_ADVICE = "Ask an operator for one from `gpupool node-tokens add`"


def accepted(secret: str) -> NodeToken:
    join_token = _join_token()
    token = NodeToken.objects.filter(digest=accounts.digest_of(secret)).first()
    if token is not None:
        require_unrevoked(token.id)
    if token is None or (token.is_join_token and token != join_token):
        raise NotSignedIn(
            f"the pool does not accept this join token. {_ADVICE}, or use the one that the server prints "
            "as it starts, or the server's GPUPOOL_JOIN_TOKEN."
        )
    accounts.note_use(token)
    return token


def require_unrevoked(token_id: int) -> None:
    if NodeToken.objects.filter(id=token_id).exclude(revoked_at=None).exists():
        raise NotSignedIn(f"this join token has been revoked. {_ADVICE}.")


def listed() -> list[NodeTokenView]:
    join_token = _join_token()
    return [_view(token, join_token) for token in NodeToken.objects.prefetch_related("nodes").order_by("id")]


@transaction.atomic
def add(name: str) -> IssuedToken:
    accounts.check_token_name(name)
    if name == JOIN_TOKEN_NAME or NodeToken.objects.filter(name=name, revoked_at=None).exists():
        raise PoolError(f"there is a node token named {name!r}. Choose another name.")
    secret = accounts.new_secret()
    return IssuedToken(
        NodeToken.objects.create(name=name, digest=accounts.digest_of(secret)).id, name, secret
    )


@transaction.atomic
def revoke(token_id: int) -> NodeTokenView:
    """The controller has yet to cut off the nodes that it names."""
    join_token = _join_token()
    if (token := NodeToken.objects.filter(id=token_id).first()) is None:
        raise NotFound(f"there is no node token {token_id}. `gpupool node-tokens` lists them.")
    token.revoked_at = token.revoked_at or timezone.now()
    token.save(update_fields=["revoked_at"])
    if token == join_token and not settings.JOIN_TOKEN:
        # Or the server's next start would print one that does not work, and `gpupool up` would use it.
        replace_join_token()
    return _view(token, join_token)


@transaction.atomic
def replace_join_token() -> IssuedToken:
    if settings.JOIN_TOKEN:
        raise PoolError("the join token comes from GPUPOOL_JOIN_TOKEN. Change that, and restart the server.")
    _join_token()
    kept_values.write(kept_values.JOIN_TOKEN, secret := accounts.new_secret())
    return IssuedToken(_join_token().id, JOIN_TOKEN_NAME, secret)


def _join_token() -> NodeToken:
    digest = accounts.digest_of(accounts.join_token())
    fields = {"name": JOIN_TOKEN_NAME, "is_join_token": True}
    token, is_new = NodeToken.objects.get_or_create(digest=digest, defaults=fields)
    if is_new:
        Node.objects.filter(token=None).update(token=token)
    return token


def _view(token: NodeToken, join_token: NodeToken) -> NodeTokenView:
    is_replaced = token.is_join_token and token != join_token
    return NodeTokenView(
        token.id,
        token.name,
        "revoked" if token.revoked_at else "replaced" if is_replaced else "active",
        sorted(node.name for node in token.nodes.all() if node.public_key),
        token.created_at,
        token.last_used_at,
    )
