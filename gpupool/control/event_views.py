"""Turns events into the structs that the API and the feed send."""

from typing import cast

from django.db.models import Q, QuerySet

from gpupool.control.models import Event
from gpupool.wire.events import EventView, Level, Subject


def visible(owner: str | None) -> QuerySet[Event]:
    """To a user who sees only their own sessions, or with None to those who see all."""
    events = Event.objects.all()
    return events if owner is None else events.filter(Q(user=None) | Q(user__username=owner))


def newest(rows: QuerySet[Event], most: int | None) -> list[EventView]:
    """Newest first."""
    fields = ("id", "at", "subject", "level", "text", "session", "user__username", "node", "rule")
    return [
        EventView(number, at, cast(Subject, subject), cast(Level, level), text, *(n or None for n in names))
        for number, at, subject, level, text, *names in rows.order_by("-id").values_list(*fields)[:most]
    ]
