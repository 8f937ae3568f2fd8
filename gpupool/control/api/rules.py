"""Rules, their try-outs and their log."""

from typing import cast

from django.http import HttpRequest, HttpResponse
from ninja import Router

from gpupool.control import access, ask, rule_views
from gpupool.control.api.auth import UserRequest
from gpupool.control.api.bodies import read, reply
from gpupool.control.api.described import described
from gpupool.control.database import query
from gpupool.control.failures import BadRequest, Forbidden
from gpupool.control.ledger import rules
from gpupool.control.ledger.snapshot import rule_of
from gpupool.control.models import Rule as RuleRow
from gpupool.control.models import RuleAction
from gpupool.wire.rules import ActionView, Rule, RulePosition

MOST_LISTED = 1000

router = Router()


@router.get("/rules")
@described(gives=list[Rule])
async def list_rules(request: UserRequest) -> HttpResponse:
    """Lists the rules in their order, for anyone who is signed in."""
    return await _listing()


@router.post("/rules")
@described(gives=list[Rule], takes=Rule)
async def add_rule(request: UserRequest) -> HttpResponse:
    """Adds a rule after the others, for an operator."""
    access.require_operator(request.auth, "add a rule")
    await ask.add_rule(_read_rule(request))
    return await _listing()


@router.put("/rules/{name}")
@described(gives=list[Rule], takes=Rule)
async def change_rule(request: UserRequest, name: str) -> HttpResponse:
    """Replaces a rule, as for switching it off, for an operator."""
    access.require_operator(request.auth, "change a rule")
    await ask.change_rule(name, _read_rule(request))
    return await _listing()


@router.delete("/rules/{name}")
@described(gives=list[Rule])
async def remove_rule(request: UserRequest, name: str) -> HttpResponse:
    """Removes a rule but not its log, for an operator."""
    access.require_operator(request.auth, "remove a rule")
    await ask.remove_rule(name)
    return await _listing()


@router.post("/rules/{name}/position")
@described(gives=list[Rule], takes=RulePosition)
async def reorder_rule(request: UserRequest, name: str) -> HttpResponse:
    """Puts a rule at another place in the order, for an operator."""
    access.require_operator(request.auth, "order the rules")
    await ask.reorder_rule(name, read(request, RulePosition).position)
    return await _listing()


@router.get("/rule-actions")
@described(gives=list[ActionView])
async def list_actions(request: UserRequest, rule: str | None = None, limit: int = 100) -> HttpResponse:
    """Lists the latest that rules did, oldest first. A user sees what they did to the user's own sessions."""
    if not 1 <= limit <= MOST_LISTED:
        raise BadRequest(f"`limit` must be from 1 to {MOST_LISTED}. Correct it and try again.")
    rows = RuleAction.objects.all() if rule is None else RuleAction.objects.filter(rule=rule)
    if not access.sees_everything(request.auth):
        rows = rows.filter(session__user=request.auth)
    return reply(await query(rule_views.logged, rows, limit))


@router.get("/rule-actions/try")
@described(gives=list[ActionView])
async def try_rules(request: UserRequest, rule: str | None = None) -> HttpResponse:
    """What the rules that are on would do now, or one rule even if it is off, for an operator or a viewer."""
    if not access.sees_everything(request.auth):
        raise Forbidden("only an operator or a viewer may try rules out. Ask one to do it.")
    return reply(await ask.try_out(None if rule is None else rule_of(await query(rules.find, rule))))


@router.post("/rule-actions/try")
@described(gives=list[ActionView], takes=Rule)
async def try_draft(request: UserRequest) -> HttpResponse:
    """What a rule that is not stored would do now, for an operator."""
    access.require_operator(request.auth, "try out a new rule")
    return reply(await ask.try_out(_read_rule(request)))


def _read_rule(request: HttpRequest) -> Rule:
    return read(request, cast(type[Rule], Rule))


async def _listing() -> HttpResponse:
    return reply(await query(lambda: [rule_of(row) for row in RuleRow.objects.all()]))
