"""Reads what has changed of the feed's part of the database. For a database thread."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import F, Q, QuerySet, Window
from django.db.models.functions import RowNumber

from gpupool.control import event_views, lookups, views
from gpupool.control.database import one_moment
from gpupool.control.models import AuditEntry, Event, Gpu, Lease, Move, Node, Session
from gpupool.control.prepared import prepared
from gpupool.wire.api import SessionView
from gpupool.wire.events import EventView
from gpupool.wire.feed import SENT_EVENTS, SENT_MOVES

_NO_PROGRESS = views.Progress({}, {}, {})
_ROUTES_OF_PEOPLE = (
    "users",
    "groups",
    "me/password",
    "tokens",
    "node-tokens",
    "join-token",
    "nodes/join",
    "quotas",
)
_DEEDS_OF_PEOPLE = ("manage ", *(f"POST /api/{route}" for route in _ROUTES_OF_PEOPLE))


class OpenLease(NamedTuple):
    id: str
    node: str
    uuid: str
    exclusive: bool


class StoredSession(NamedTuple):
    view: SessionView
    state: str  # the ledger's
    held: list[str | None]  # the lease of each vGPU, if it is held


class StoredNode(NamedTuple):
    row: Node
    gpus: list[Gpu]


class Marks(NamedTuple):
    """How far the logs have been read."""

    event: int
    deed: int


@dataclass
class Stored:
    """None stands for a session or a node that is not shown, or no longer."""

    sessions: dict[str, StoredSession | None]
    leases: dict[str, list[OpenLease]]  # by session, even by one that is not shown yet
    nodes: dict[str, StoredNode | None]
    marks: Marks
    events: list[EventView] = field(default_factory=list)  # new ones, oldest first
    recent_events: dict[str | None, list[EventView]] = field(default_factory=dict)  # by audience
    changed_people: bool = False


def everything() -> tuple[list[str], list[str]]:
    """The sessions and the nodes that there are to read."""
    sessions = Session.objects.filter(state__in=(*Session.LIVE, Session.State.GRANTING))
    return list(sessions.values_list("id", flat=True)), list(Node.objects.values_list("name", flat=True))


def read(
    sessions: Collection[str], nodes: Collection[str], since: Marks | None, audiences: Collection[str | None]
) -> Stored:
    """`audiences` are those that are due a snapshot."""
    with one_moment():
        found = Stored(_sessions(sessions), _leases(sessions), _nodes(nodes), _marks())
        if since and since.event != found.marks.event:
            found.events = event_views.newest(Event.objects.filter(id__gt=since.event), None)[::-1]
        if since and since.deed != found.marks.deed:
            deeds = AuditEntry.objects.filter(id__gt=since.deed).exclude(outcome="refused")
            actions = deeds.values_list("action", flat=True)
            found.changed_people = any(action.startswith(_DEEDS_OF_PEOPLE) for action in actions)
        for owner in audiences:
            found.recent_events[owner] = event_views.newest(event_views.visible(owner), SENT_EVENTS)[::-1]
    return found


def _sessions(ids: Collection[str]) -> dict[str, StoredSession | None]:
    found: dict[str, StoredSession | None] = dict.fromkeys(ids)
    if not ids:
        return found
    for row in views.with_details(lookups.sessions(ids), _last_moves):
        if row.live:
            view = views.of_session(row, _NO_PROGRESS)
            view.queue = None
            held = [lease.id if lease.state == Lease.State.HELD else None for lease in row.places]
            found[row.id] = StoredSession(view, row.state, held)
    return found


def _leases(sessions: Collection[str]) -> dict[str, list[OpenLease]]:
    found: dict[str, list[OpenLease]] = {session: [] for session in sessions}
    if sessions:
        for lease in lookups.open_leases(sessions):
            found[lease.session_id].append(
                OpenLease(lease.id, lease.gpu.node_id, lease.gpu.uuid, lease.exclusive)
            )
    return found


def _nodes(names: Collection[str]) -> dict[str, StoredNode | None]:
    """A node is shown from its first report, until its agent takes another name."""
    if not names:
        return {}
    rows = Node.objects.filter(name__in=names, public_key__isnull=False).exclude(port=0)
    found = {row.name: StoredNode(row, []) for row in rows}
    for gpu in Gpu.objects.filter(node__in=found, present=True):
        gpu.node = found[gpu.node_id].row
        found[gpu.node_id].gpus.append(gpu)
    return {name: found.get(name) for name in names}


@prepared
def _last_moves(sessions: Collection[str]) -> QuerySet[Move]:
    age = Window(RowNumber(), partition_by="session_id", order_by=F("created_at").desc())
    return (
        views.shown_moves(sessions).annotate(age=age).filter(Q(age__lte=SENT_MOVES) | Q(state__in=Move.OPEN))
    )


def _marks() -> Marks:
    return Marks(max(_last_event(), default=0), max(_last_deed(), default=0))


_last_event = prepared(lambda: Event.objects.order_by("-id").values_list("id", flat=True)[:1])
_last_deed = prepared(lambda: AuditEntry.objects.order_by("-id").values_list("id", flat=True)[:1])
