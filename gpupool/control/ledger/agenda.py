"""What there is to do, found without a query, so that a quiet pool costs next to nothing."""

from dataclasses import dataclass

from gpupool.control.ledger import deadlines, endings, gangs, rules
from gpupool.control.ledger.effects import Effects
from gpupool.control.ledger.grants import Offer
from gpupool.control.ledger.snapshot import Snapshot


@dataclass(frozen=True)
class Agenda:
    offers: list[Offer]  # for the rules' moves
    unattended: list[str]  # sessions
    withdrawn: dict[str, list[str]]  # by node, the UUIDs of GPUs that their agents have yet to drain
    has_resumes: bool
    has_queued: bool


def keep_time(effects: Effects, view: Snapshot) -> Agenda | None:
    """None if time alone has changed something, which leaves the snapshot behind."""
    now = view.now
    endings.end_due(effects, [session for session, due_at in view.due.items() if due_at <= now])
    gangs.end_overdue(effects, view)
    if view.moving:
        deadlines.end_overdue(effects)
    if effects.changed_sessions:
        return None
    offers = rules.act(effects, view)
    return Agenda(offers, list(view.unattended), dict(view.yet_to_drain), view.has_resumes, view.has_queued)
