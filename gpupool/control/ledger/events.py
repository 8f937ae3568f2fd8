"""Keeps the log of what has happened in the pool, in bounded space."""

from django.utils import timezone

from gpupool.control.ledger.effects import Effects
from gpupool.control.models import Event, Session
from gpupool.wire.events import Level, Subject

KEPT_EVENTS = 100_000


def record(
    effects: Effects,
    subject: Subject,
    level: Level,
    text: str,
    *,
    session: Session | None = None,
    node: str = "",
    rule: str = "",
) -> None:
    """Whoever may see the session may see the event, and with no session everybody."""
    event = Event(subject=subject, level=level, text=text, node=node, rule=rule)
    if session is not None:
        event.session, event.user_id = session.id, session.user_id
    record_all(effects, [event])


def record_all(effects: Effects, events: list[Event]) -> None:
    if not events:
        return
    now = timezone.now()
    for event in events:
        event.at = now
    Event.objects.bulk_create(events)
    Event.objects.filter(id__lte=events[-1].id - KEPT_EVENTS).delete()
    effects.new_events = True
