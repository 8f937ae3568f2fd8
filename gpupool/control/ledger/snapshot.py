"""The ledger and the readings as the scheduler sees them, kept current by reading only what has changed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial
from operator import attrgetter

import msgspec
from django.utils import timezone

from gpupool.control import usage
from gpupool.control.ledger import entries, quotas
from gpupool.control.ledger.effects import Effects
from gpupool.control.ledger.entries import Entry, Seat, Taking
from gpupool.control.models import Gpu, Rule
from gpupool.control.readings import NodeReadings, Readings
from gpupool.scheduling import gpu as scheduling
from gpupool.scheduling.holds import holds, kept_gpus, why_kept
from gpupool.scheduling.jobs import Job, Queue, gang_of
from gpupool.scheduling.overdue_resumes import Resume, resume_holds
from gpupool.scheduling.people import LATELY_SECONDS, People, Use
from gpupool.scheduling.pool import Pool
from gpupool.scheduling.rules.situation import Placed
from gpupool.wire import rules

_HOURS_SECONDS = 10
_SMALL_POOL = 16  # nodes, whose gauges are all taken before each decision
_GAUGES_A_SECOND = 128  # nodes of a larger one, between decisions
_MOST_NAMED = 500  # in one query


class Snapshot:
    """Only whoever holds the ledger's lock may use it."""

    def __init__(self, readings: Readings, clock: Callable[[], float]) -> None:
        self.readings = readings
        self.pool = Pool()
        self.queue = Queue()
        self.entries: dict[str, Entry] = {}
        # Some of the entries again, so that a round need not go through them all.
        self.placed: dict[str, Placed] = {}  # by lease
        self.unattended: set[str] = set()
        self.moving: dict[str, Entry] = {}
        self.due: dict[str, float] = {}
        self.members: defaultdict[str, set[str]] = defaultdict(set)  # of each allocation
        # Jobs that wait, by their id: the ranks of those that lack some, and those that are whole.
        self.gathering: dict[str, dict[int, Job]] = {}
        self.gangs: dict[str, Job] = {}
        self.impatient: set[str] = set()  # of `gangs`, those that may not wait for room
        self.rules: list[rules.Rule] = []
        self.avoided: dict[str, str] = {}  # GPUs whose agents have just refused a lease, each with why
        self.resizing: set[str] = set()  # sessions
        self.yet_to_drain: dict[str, list[str]] = {}  # by node, the UUIDs of GPUs that rules have withdrawn
        self._clock = clock
        self._rows: dict[str, list[Gpu]] = {}
        self._takings: defaultdict[int, dict[str, Taking]] = defaultdict(dict)  # by GPU and lease
        self._within: defaultdict[int, dict[str, Taking]] = defaultdict(dict)  # those within allocations
        self._held: dict[int, Use] = {}
        self._hours: tuple[float, dict[int, float]] | None = None
        self._people: People | None = None
        self._people_of: set[int] = set()
        self._stale = Effects(changed_rules=True)
        self._is_loaded = False
        self._gauges_at = clock()

    def note(self, effects: Effects) -> None:
        self._stale.changed_sessions |= effects.changed_sessions
        self._stale.changed_nodes |= effects.changed_nodes
        self._stale.changed_rules |= effects.changed_rules

    def refresh(self, joined: Collection[str], online: Collection[str]) -> None:
        stale, self._people = self._stale, None
        if stale.changed_rules:
            self.rules = [rule_of(row) for row in Rule.objects.all()]
        touched = self._read_sessions(stale.changed_sessions)
        touched |= self._read_nodes(stale.changed_nodes | (set(joined) - self._rows.keys()))
        for node in self.pool.nodes.keys() - set(joined):
            self.pool.remove(node)
            self._rows.pop(node, None)
        touched |= {node for node, was in self.pool.nodes.items() if was != (node in online)}
        new_facts = self.readings.new_facts
        touched |= {new_facts.pop() for _ in range(len(new_facts))}
        if len(joined) <= _SMALL_POOL:
            touched.update(self.readings.take_new_gauges(_SMALL_POOL))
        for node in sorted(touched.intersection(joined)):
            self._put(node, node in online)
        self._stale = Effects()

    def gauges_due(self) -> int:
        """How many nodes' may be taken now. That goes by time, however much is decided."""
        since = max(self._gauges_at, self._clock() - 1)
        due = int((self._clock() - since) * _GAUGES_A_SECOND)
        self._gauges_at = since + due / _GAUGES_A_SECOND
        return min(due, len(self.pool.nodes)) if len(self.pool.nodes) > _SMALL_POOL else 0

    def take_next_gauges(self) -> None:
        """It needs no database."""
        for node in self.readings.take_new_gauges(1):
            if node in self.pool.nodes:
                self._put(node, self.pool.nodes[node])

    @property
    def has_queued(self) -> bool:
        """Or may have. This may be asked without the lock."""
        return bool(self.queue.jobs or self.members or self.gathering)

    def is_quiet(self, session: str) -> bool:
        """Whether its wrapper is known to have no new orders. The loop may ask this without the lock."""
        if session in self._stale.changed_sessions:  # first, since it is cleared last
            return False
        entry = self.entries.get(session)
        return entry is not None and entry.is_quiet

    @property
    def now(self) -> float:
        return timezone.now().timestamp()

    @property
    def has_resumes(self) -> bool:
        return any(entry.resumes for entry in self.moving.values())

    def resumes(self) -> list[Resume]:
        """Those that wait for room, the oldest first."""
        return sorted(
            (each for entry in self.moving.values() for each in entry.resumes), key=attrgetter("since")
        )

    def resume_holds(self, people: People) -> tuple[dict[str, str], People]:
        waiting = [each for each in self.resumes() if each.allocation is None]
        return resume_holds(self.pool, waiting, people, self.now)

    def people(self, *others: int) -> People:
        """With the quotas of all who wait, and of `others`."""
        if self._people is None or not self._people_of.issuperset(others):
            users = {user for lines in self.queue.lines.values() for user in lines}
            users |= {entry.user for entry in self.moving.values() if entry.resumes}
            self._people_of = users.union(others)
            self._people = People(self._held, self._recent_hours(), quotas.allowances(self._people_of))
        return self._people

    def left_to_the_queue(self, *others: int) -> tuple[People, dict[str, str]]:
        """The quotas, and the GPUs that have room but not for a queued session, each with why."""
        kept, people = self.resume_holds(self.people(*others))
        return people, self.avoided | {gpu: why_kept(gpu) for gpu in kept.values()}

    def kept(self) -> dict[str, str]:
        """Those GPUs, and the ones that are kept for queued sessions."""
        if not (self.queue.overtaken or self.has_resumes):
            return dict(self.avoided)
        people, barred = self.left_to_the_queue()
        return barred | kept_gpus(holds(self.pool, self.queue, people, self.now))

    def pool_for(self, allocation: str | None) -> Pool:
        """To its members, an allocation is the whole pool."""
        if allocation is None:
            return self.pool
        gpus = list(self._allocated(allocation))
        return Pool({gpu.node: self.pool.nodes[gpu.node] for gpu in gpus}, gpus)

    def _allocated(self, allocation: str) -> Iterator[scheduling.Gpu]:
        inner = [
            taking for member in self.members.get(allocation, ()) for taking in self.entries[member].takings
        ]
        entry = self.entries.get(allocation) or Entry(0, None)
        rows = {taking.lease: taking.gpu for taking in entry.takings}
        for placed in entry.placed:
            if gpu := self.pool.by_id.get(placed.gpu):
                claims = tuple(taking.claim for taking in inner if taking.gpu == rows[placed.lease])
                size = placed.claim.memory or gpu.memory_total
                yield replace(gpu, memory_total=size, claims=claims, memory_free=None, outsiders=0)

    def _put(self, node: str, online: bool) -> None:
        readings, former = self.readings.of_node.get(node), {gpu.index: gpu for gpu in self.pool.at(node)}
        fresh = (self._describe(row, readings) for row in self._rows[node])
        # One that has not changed keeps all that has been worked out about it.
        self.pool.put(
            node, [gpu if gpu != former.get(gpu.index) else former[gpu.index] for gpu in fresh], online
        )

    def _read_sessions(self, changed: set[str]) -> set[str]:
        """Returns the nodes whose leases may have changed."""
        if not self._is_loaded or len(changed) > _MOST_NAMED:
            fresh = entries.load(None)
            changed, self._is_loaded = self.entries.keys() | fresh.keys(), True
        else:
            fresh = entries.load(changed) if changed else {}
        nodes: set[str] = set()
        # All are forgotten first, or a job would be put together anew for each of its ranks.
        formers = {session: self.entries.pop(session, None) for session in changed}
        for session, former in formers.items():
            if former:
                self._forget(session, former)
        for session, former in formers.items():
            entry = fresh.get(session)
            if entry:
                self._learn(session, entry)
            before, after = (set(each.takings) if each else set() for each in (former, entry))
            nodes |= {taking.node for taking in before ^ after}
        return nodes

    def _learn(self, session: str, entry: Entry) -> None:
        self.entries[session] = entry
        self.placed |= {placed.lease: placed for placed in entry.placed}
        if entry.is_unattended:
            self.unattended.add(session)
        if entry.has_open_moves:
            self.moving[session] = entry
        if entry.due_at is not None:
            self.due[session] = entry.due_at
        if entry.seat and entry.job:
            self._seat(entry.seat, entry.job, entry)
        if entry.allocation is not None:  # whose own leases take the room
            self.members[entry.allocation].add(session)
            for taking in entry.takings:
                self._within[taking.gpu][taking.lease] = taking
            return
        for taking in entry.takings:
            self._takings[taking.gpu][taking.lease] = taking
        self._count(entry, +1)
        if entry.job and not entry.seat:
            self.queue.put(entry.job)

    def _seat(self, seat: Seat, job: Job, entry: Entry) -> None:
        (ranks := self.gathering.setdefault(seat.gang, {}))[seat.rank] = job
        if len(ranks) == seat.size:
            self.gangs[seat.gang] = gang_of(self.gathering.pop(seat.gang))
            if not entry.may_wait:
                self.impatient.add(seat.gang)
            if entry.allocation is None:
                self.queue.put(self.gangs[seat.gang])

    def _unseat(self, seat: Seat) -> None:
        if whole := self.gangs.pop(seat.gang, None):
            self.gathering[seat.gang] = dict(enumerate(whole.ranks))
            self.impatient.discard(seat.gang)
            self.queue.remove(seat.gang)
        del self.gathering[seat.gang][seat.rank]
        if not self.gathering[seat.gang]:
            del self.gathering[seat.gang]

    def _forget(self, session: str, entry: Entry) -> None:
        for placed in entry.placed:
            del self.placed[placed.lease]
        self.unattended.discard(session)
        self.moving.pop(session, None)
        self.due.pop(session, None)
        if entry.seat:
            self._unseat(entry.seat)
        if entry.allocation is not None:
            self.members[entry.allocation].discard(session)
            for taking in entry.takings:
                del self._within[taking.gpu][taking.lease]
            if not self.members[entry.allocation]:
                del self.members[entry.allocation]
            return
        for taking in entry.takings:
            del self._takings[taking.gpu][taking.lease]
        self._count(entry, -1)
        self.queue.remove(session)

    def _count(self, entry: Entry, sign: int) -> None:
        held = self._held.get(entry.user, Use())
        self._held[entry.user] = Use(held.gpus + sign * entry.use.gpus, held.memory + sign * entry.use.memory)

    def _read_nodes(self, changed: set[str]) -> set[str]:
        if changed:
            rows = Gpu.objects.filter(present=True).select_related("node")
            fresh: dict[str, list[Gpu]] = {node: [] for node in changed}
            for row in rows if len(changed) > _MOST_NAMED else rows.filter(node__in=changed):
                fresh.get(row.node_id, []).append(row)
            self._rows |= fresh
            for node, own in fresh.items():
                self.yet_to_drain.pop(node, None)
                if uuids := [row.uuid for row in own if row.withdrawn and not row.drained]:
                    self.yet_to_drain[node] = uuids
        return changed

    def _describe(self, row: Gpu, readings: NodeReadings | None) -> scheduling.Gpu:
        takings = self._takings.get(row.id, {}).values()
        stored = partial(
            scheduling.Gpu,
            row.node_id,
            row.index,
            row.name,
            row.memory_total,
            claims=tuple(taking.claim for taking in takings),
            real=row.kind == "gpu",
            drained=row.drained,
            labels=frozenset([*row.node.labels, *row.node.reported_labels]),
            withdrawn=row.withdrawn or None,
        )
        if readings is None or row.uuid not in readings.cards:
            return stored()
        card, gauges = readings.cards[row.uuid], readings.gauges[row.uuid]
        used = (gauges.memory_used or 0) + sum(taking.arriving for taking in takings)
        users = [*takings, *self._within.get(row.id, {}).values()]
        held = {each: max(readings.held.get(each.lease, 0), each.arriving) for each in users}
        return stored(
            load_percent=gauges.load_percent,
            fault=card.fault,
            libraries=readings.libraries,
            memory_free=max(0, row.memory_total - used),
            capability=card.capability,
            cuda=readings.cuda,
            mig=card.mig,
            outsiders=0 if any(each.is_direct for each in users) else card.outsiders,
            held=sum(held.values()),
            filled=sum(size for each, size in held.items() if each.claim.memory),
            signs=readings.signs(row.uuid),
        )

    def _recent_hours(self) -> dict[int, float]:
        if not self.queue.jobs:
            return {}
        if self._hours is None or self._clock() - self._hours[0] >= _HOURS_SECONDS:
            now = timezone.now()
            self._hours = self._clock(), usage.gpu_hours(now - timedelta(seconds=LATELY_SECONDS), now)
        return self._hours[1]


def rule_of(row: Rule) -> rules.Rule:
    rule: rules.Rule = msgspec.convert({**row.definition, "name": row.name}, rules.Rule)
    return rule
