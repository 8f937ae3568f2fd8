"""What the log says of sessions and their moves."""

from gpupool.control import lookups
from gpupool.control.ledger import events
from gpupool.control.ledger.effects import Effects
from gpupool.control.models import Lease, Move, Session
from gpupool.durations import format_milliseconds
from gpupool.scheduling.pool import listing
from gpupool.sizes import format_size
from gpupool.wire.events import Level


def queued(effects: Effects, session: Session) -> None:
    events.record(effects, "session", "info", f"{session.name} joined the queue.", session=session)


def started(effects: Effects, session: Session, leases: list[Lease]) -> None:
    text = f"{session.name} started on {listing([lease.gpu.label for lease in leases])}."
    events.record(effects, "session", "info", text, session=session, node=leases[0].gpu.node_id)


def ended(effects: Effects, session: Session) -> None:
    level, what = _ending(session)
    node = next((lease.gpu.node_id for lease in lookups.places([session.id])), "")
    events.record(effects, "session", level, _sentence(session.name, what), session=session, node=node)


def moved(effects: Effects, move: Move) -> None:
    if move.destination is None:
        what = f"was parked from {move.source.gpu}"
    elif move.kind == Move.Kind.RESUME:
        what = f"resumed on {move.destination.gpu}"
    else:
        what = f"moved from {move.source.gpu} to {move.destination.gpu}"
    figures = [
        *([] if move.pause_ms is None else [f"paused for {format_milliseconds(move.pause_ms)}"]),
        *([] if move.bytes is None else [f"{format_size(move.bytes)} copied"]),
    ]
    what += f" ({', '.join(figures)})" if figures else ""
    _of_move(effects, move, "good", _sentence(_mover(move), what))


def move_failed(effects: Effects, move: Move) -> None:
    to = f" to {move.destination.gpu}" if move.destination and move.kind == Move.Kind.MOVE else ""
    subject = f"The {move.kind} of {_mover(move)}{to}"
    if move.cancel_requested:
        _of_move(effects, move, "info", _sentence(subject, "was cancelled"))
    else:
        # If the session has ended, that is the news.
        level: Level = "warning" if move.session.live else "info"
        _of_move(effects, move, level, _sentence(subject, f"failed: {move.reason}"))


def _ending(session: Session) -> tuple[Level, str]:
    because = f": {session.reason}" if session.reason else ""
    if session.killed_at:
        is_own_wish = session.reason == f"killed by {session.user.username}"
        return "info" if is_own_wish else "warning", f"was {session.reason}"
    if session.state == Session.State.LOST:
        return "error", f"was lost{because}"
    if session.exit_code:
        return "warning", f"ended with exit code {session.exit_code}{because}"
    return "good" if session.exit_code == 0 else "info", f"finished{because}"


def _mover(move: Move) -> str:
    has_several = (move.session.wishes.get("gpus") or 1) > 1
    return f"vGPU {move.source.vgpu} of {move.session.name}" if has_several else move.session.name


def _of_move(effects: Effects, move: Move, level: Level, text: str) -> None:
    node = (move.destination or move.source).gpu.node_id
    events.record(effects, "move", level, text, session=move.session, node=node, rule=move.rule)


def _sentence(subject: str, what: str) -> str:
    return f"{subject} {what.rstrip('.')}."
