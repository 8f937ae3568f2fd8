"""Turns what rules would do, and what they did, into the structs that the API sends."""

from typing import cast

from django.db.models import QuerySet

from gpupool.control.models import Move, RuleAction
from gpupool.scheduling.rules.situation import Action
from gpupool.wire.rules import ActionView, Deed, Outcome


def tried(action: Action) -> ActionView:
    return ActionView(
        rule=action.rule,
        deed=action.deed,
        session=action.placed.session if action.placed else None,
        vgpu=action.placed.vgpu if action.placed else None,
        gpu=action.gpu.id,
        destination=action.destination.id if action.destination else None,
        reason=action.reason,
        numbers=dict(action.numbers),
        outcome="would" if action.held_back is None else "held_back",
        detail=action.held_back,
    )


def logged(rows: QuerySet[RuleAction], most: int) -> list[ActionView]:
    """The latest, oldest first."""
    return [_logged(row) for row in reversed(rows.select_related("move", "session").order_by("-id")[:most])]


def _logged(row: RuleAction) -> ActionView:
    outcome, detail = ("done", None) if row.deed == "withdraw" else ("failed", "the server stopped")
    if row.move:
        outcome = "pending" if row.move.state == Move.State.GRANTING else row.move.state
        detail = row.move.reason or None
    return ActionView(
        rule=row.rule,
        deed=cast(Deed, row.deed),
        session=row.session_id,
        vgpu=row.vgpu,
        gpu=row.gpu,
        destination=row.destination or None,
        reason=row.reason,
        numbers=row.numbers,
        outcome=cast(Outcome, outcome),
        detail=detail,
        at=row.at,
        id=row.id,
        move=row.move_id,
        session_name=row.session.name if row.session else None,
    )
