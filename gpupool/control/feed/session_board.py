"""The feed's rows of sessions, their rates and their places in the queue."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from gpupool.control import views
from gpupool.control.feed.stored import StoredSession
from gpupool.control.feed.table import Table
from gpupool.control.presence import Reports
from gpupool.control.turns import in_turns
from gpupool.wire.api import QueuePlace, SessionView
from gpupool.wire.feed import VgpuRates
from gpupool.wire.nodes import Report


class SessionBoard:
    def __init__(self) -> None:
        self.sessions: Table[SessionView] = Table()
        self.rates: Table[list[VgpuRates | None]] = Table()
        self.places: Table[QueuePlace] = Table()
        # Kept apart, so that a round goes through only those that it concerns.
        self._placed: dict[str, StoredSession] = {}
        self._on_node: defaultdict[str, set[str]] = defaultdict(set)  # those again
        self._newly_learnt: set[str] = set()  # those whose rates are not from `_reports`
        self._reports: Reports = {}
        self._moving: dict[str, StoredSession] = {}
        self._queued: dict[str, StoredSession] = {}
        self._forecast: Mapping[str, QueuePlace] = {}  # from which the places were taken
        self._former_owners: dict[str, str] = {}  # of those whose removal is among the changes

    def owner(self, session: str) -> str:
        return self._former_owners.get(session) or self.sessions.rows[session].user

    def learn(
        self, sessions: Mapping[str, StoredSession | None], progress: views.Progress, reports: Reports
    ) -> None:
        for session, stored in sessions.items():
            for vgpu in former.view.vgpus if (former := self._placed.get(session)) else ():
                self._on_node[vgpu.node].discard(session)
            self._newly_learnt.discard(session)
            for index in (self._placed, self._moving, self._queued):
                index.pop(session, None)
            if stored is None:
                self._remove(session)
                continue
            if stored.held:
                self._placed[session] = stored
                self._newly_learnt.add(session)
                for vgpu in stored.view.vgpus:
                    self._on_node[vgpu.node].add(session)
            if any(move.state == "running" for move in stored.view.moves):
                self._moving[session] = stored
            if stored.view.state == "queued":
                self._queued[session] = stored
            self.sessions.put(session, _row(stored, progress))
            self.rates.put(session, _rates(stored, reports))
            self.places.put(session, views.place(session, stored.state, progress.places))

    def update_progress(self, progress: views.Progress) -> None:
        for session, stored in self._moving.items():
            self.sessions.put(session, _row(stored, progress))
        if progress.places is not self._forecast:
            self._forecast = progress.places
            for session, stored in self._queued.items():
                self.places.put(session, views.place(session, stored.state, progress.places))

    async def update_rates(self, reports: Reports) -> None:
        last, self._reports = self._reports, reports
        news = {node for node in last.keys() | reports.keys() if last.get(node) is not reports.get(node)}
        due = self._newly_learnt.union(*(self._on_node.get(node, ()) for node in news))
        self._newly_learnt = set()
        async for session in in_turns(due):
            self.rates.put(session, _rates(self._placed[session], reports))

    def forget_changes(self) -> None:
        for changes in (self.sessions.changes, self.rates.changes, self.places.changes, self._former_owners):
            changes.clear()

    def _remove(self, session: str) -> None:
        if row := self.sessions.rows.get(session):
            self._former_owners[session] = row.user
            for table in (self.sessions, self.rates, self.places):
                table.put(session, None)


def _row(stored: StoredSession, progress: views.Progress) -> SessionView:
    return replace(stored.view, moves=[views.with_progress(move, progress) for move in stored.view.moves])


def _rates(stored: StoredSession, reports: Reports) -> list[VgpuRates | None] | None:
    """From the reports, so that those of a node that has gone offline go with it."""
    places = zip(stored.view.vgpus, stored.held, strict=True)
    rates = [_rates_of(lease, reports.get(vgpu.node)) for vgpu, lease in places]
    return rates if any(rates) else None


def _rates_of(lease: str | None, report: Report | None) -> VgpuRates | None:
    if not (lease and report and (now := report.activity.get(lease))):
        return None
    return VgpuRates(
        now.call_rate, now.launch_rate, now.traffic, now.network_share, now.idle_seconds, now.memory
    )
