"""The tokens that agents join with."""

from asyncio import shield

from django.http import HttpResponse
from ninja import Router

from gpupool.control import access, ask
from gpupool.control.api.auth import UserRequest
from gpupool.control.api.bodies import read, reply
from gpupool.control.api.described import described
from gpupool.control.database import query
from gpupool.control.people import node_tokens
from gpupool.wire.people import IssuedToken, NewNodeToken, NodeTokenView

router = Router()


@router.get("/node-tokens")
@described(gives=list[NodeTokenView])
async def list_node_tokens(request: UserRequest) -> HttpResponse:
    """Lists the node tokens and their nodes, for an operator."""
    access.require_operator(request.auth, "list node tokens")
    return reply(await query(node_tokens.listed))


@router.post("/node-tokens")
@described(gives=IssuedToken, takes=NewNodeToken)
async def add_node_token(request: UserRequest) -> HttpResponse:
    """Makes a node token, for an operator."""
    access.require_operator(request.auth, "make a node token")
    return reply(await query(node_tokens.add, read(request, NewNodeToken).name))


@router.post("/node-tokens/{token_id}/revoke")
@described(gives=NodeTokenView)
async def revoke_node_token(request: UserRequest, token_id: int) -> HttpResponse:
    """Revokes a node token and cuts its nodes off, for an operator."""
    access.require_operator(request.auth, "revoke a node token")
    return reply(await shield(ask.revoke_node_token(token_id)))


@router.post("/join-token/replace")
@described(gives=IssuedToken)
async def replace_join_token(request: UserRequest) -> HttpResponse:
    """Gives the pool a new join token, for an operator. The old one's nodes stay until it is revoked."""
    access.require_operator(request.auth, "replace the join token")
    return reply(await query(node_tokens.replace_join_token))
