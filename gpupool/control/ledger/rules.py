"""Operators' changes to the rules, and the carrying out of what the rules decide."""

import logging
from collections.abc import Sequence

import msgspec
from django.db.models import F
from django.utils import timezone

from gpupool.control.failures import NotFound
from gpupool.control.ledger import grants, node_events, parking, queueing
from gpupool.control.ledger.effects import Effects
from gpupool.control.ledger.snapshot import Snapshot
from gpupool.control.models import Gpu, Lease, Move, Rule, RuleAction
from gpupool.errors import PoolError
from gpupool.scheduling.people import People
from gpupool.scheduling.pool import Choice
from gpupool.scheduling.queue import overtaken_by_arrivals
from gpupool.scheduling.rules.decide import decide
from gpupool.scheduling.rules.situation import Action, Situation
from gpupool.wire import rules
from gpupool.wire.api import ParkRequest

log = logging.getLogger(__name__)

MOST_RULES = 64
KEPT_ACTIONS = 100_000


def find(name: str) -> Rule:
    if row := Rule.objects.filter(name=name).first():
        return row
    raise NotFound(f"there is no rule {name[:80]!r}. `gpupool rules` lists them.")


def add(effects: Effects, rule: rules.Rule) -> None:
    if (count := Rule.objects.count()) >= MOST_RULES:
        raise PoolError(f"there are {MOST_RULES} rules, which is the most. Remove one first.")
    _save(effects, Rule(position=count + 1), rule)


def change(effects: Effects, name: str, rule: rules.Rule) -> None:
    _save(effects, find(name), rule)


def remove(effects: Effects, name: str) -> None:
    row = find(name)
    row.delete()
    Rule.objects.filter(position__gt=row.position).update(position=F("position") - 1)
    effects.changed_rules = True


def reorder(effects: Effects, name: str, position: int) -> None:
    moved = find(name)
    order = list(Rule.objects.exclude(id=moved.id))
    order.insert(min(position - 1, len(order)), moved)
    for number, row in enumerate(order, 1):
        row.position = number
    Rule.objects.bulk_update(order, ["position"])
    effects.changed_rules = True


def try_out(effects: Effects, view: Snapshot, rule: rules.Rule | None) -> list[Action]:
    """One rule, even if it is switched off, or else all that are on."""
    tried = view.rules if rule is None else [msgspec.structs.replace(rule, enabled=True)]
    return _decide(view, tried, held_back_too=True)


def act(effects: Effects, view: Snapshot) -> list[grants.Offer]:
    offers = []
    for action in _decide(view, view.rules, held_back_too=False):
        gpu, placed, move = action.gpu, action.placed, None
        if placed is None:
            reason = f"{action.reason}, says the rule {action.rule}"
            Gpu.objects.filter(node_id=gpu.node, index=gpu.index, present=True).update(withdrawn=reason)
            effects.changed_nodes.add(gpu.node)
            node_events.withdrawn(effects, gpu.node, gpu.id, action.reason, action.rule)
        elif placed.session in view.resizing:
            continue
        elif action.destination is None:
            (move,) = parking.order(effects, placed.session, ParkRequest(placed.vgpu), action.rule)
        else:
            choice = Choice(action.destination, f"by the rule {action.rule}: {action.reason}")
            limit = action.max_pause_seconds and 1000 * action.max_pause_seconds
            source, draft = Lease.objects.get(id=placed.lease), Move(rule=action.rule, max_pause_ms=limit)
            offers.append(grants.offer_destination(effects, view, source, choice, draft, pinned=False))
            move = draft.id
        _log(action, move)
        effects.changed_rule_log = True
    if arrivals := {lease.gpu.node_id for offer in offers for lease in offer.leases}:
        queueing.note_overtaken(effects, overtaken_by_arrivals(view.queue, arrivals))
    return offers


def _decide(view: Snapshot, ordered: Sequence[rules.Rule], held_back_too: bool) -> list[Action]:
    situation = Situation(
        view.pool,
        view.placed.values(),
        view.now,
        view.readings.activity,
        view.queue,
        view.people() if view.queue.jobs else People(),
        sum(entry.is_moved_by_a_rule for entry in view.moving.values()),
        set(view.kept()),
    )
    return decide(ordered, situation, held_back_too=held_back_too)


def _save(effects: Effects, row: Rule, rule: rules.Rule) -> None:
    if Rule.objects.filter(name=rule.name).exclude(id=row.id).exists():
        raise PoolError(f"there is a rule {rule.name!r} already. Change it, or choose another name.")
    row.definition = msgspec.to_builtins(rule)
    row.name = row.definition.pop("name")
    row.save()
    effects.changed_rules = True


def _log(action: Action, move: str | None) -> None:
    row = RuleAction.objects.create(
        at=timezone.now(),
        rule=action.rule,
        deed=action.deed,
        session_id=action.placed.session if action.placed else None,
        vgpu=action.placed.vgpu if action.placed else None,
        gpu=action.gpu.id,
        destination=action.destination.id if action.destination else "",
        reason=action.reason,
        numbers=dict(action.numbers),
        move_id=move,
    )
    RuleAction.objects.filter(id__lte=row.id - KEPT_ACTIONS).delete()
    whose = f"session {row.session_id}: " if row.session_id else ""
    log.info("%srule %s: %s on %s, since %s %s", whose, row.rule, row.deed, row.gpu, row.reason, row.numbers)
