"""What each node's report lists if it agrees with the ledger, so that such a report costs no query."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from gpupool.control.database import query
from gpupool.control.ledger import nodes
from gpupool.control.ledger.effects import Effects
from gpupool.control.models import Lease
from gpupool.wire.nodes import Report


class _Expected(NamedTuple):
    held: set[str]
    parked: dict[str, int]
    limits: dict[str, int]
    sessions: set[str]  # a change to any of these may change the rest


class Expectations:
    """They only spare the comparison with the ledger. Nothing is revoked or ended on their word."""

    def __init__(self) -> None:
        self._of_node: dict[str, _Expected] = {}
        self._nodes_of: dict[str, set[str]] = {}  # by session
        self._changes = 0

    def are_met(self, node: str, report: Report) -> bool:
        expected = self._of_node.get(node)
        return expected is not None and expected[:3] == (set(report.leases), report.parked, report.limits)

    async def load(self, joined: Collection[str]) -> None:
        """Before the first reports, which would otherwise each ask for their own."""
        changes, recorded = self._changes, await query(_leases_by_node)
        if changes == self._changes:
            for node in joined:
                self._learn(node, recorded.get(node, []))

    async def read(self, node: str) -> dict[str, Lease]:
        """The node's leases that have not ended, fresh from the ledger."""
        changes, recorded = self._changes, await query(nodes.leases_of, node)
        if changes == self._changes:  # or what was read may be out of date already
            self._learn(node, recorded.values())
        return recorded

    def note(self, effects: Effects) -> None:
        for session in effects.changed_sessions:
            self._changes += 1
            for node in list(self._nodes_of.get(session, ())):
                self.forget(node)

    def forget(self, node: str) -> None:
        """Also for when it answers a grant, whose session may be new to it."""
        self._changes += 1
        self._drop(node)

    def _drop(self, node: str) -> None:
        if former := self._of_node.pop(node, None):
            for session in former.sessions:
                self._nodes_of[session].remove(node)
                if not self._nodes_of[session]:
                    del self._nodes_of[session]

    def _learn(self, node: str, leases: Iterable[Lease]) -> None:
        self._drop(node)
        expected = self._of_node[node] = _Expected(set(), {}, {}, set())
        for lease in leases:
            expected.sessions.add(lease.session_id)
            self._nodes_of.setdefault(lease.session_id, set()).add(node)
            if lease.state == Lease.State.PARKED:
                expected.parked[lease.id] = lease.parked_bytes
            elif lease.state == Lease.State.HELD:
                expected.held.add(lease.id)
                if lease.memory is not None:
                    expected.limits[lease.id] = lease.memory


def _leases_by_node() -> dict[str, list[Lease]]:
    found: dict[str, list[Lease]] = {}
    for lease in Lease.objects.filter(state__in=(*Lease.OPEN, *Lease.KEPT)).select_related("gpu"):
        found.setdefault(lease.gpu.node_id, []).append(lease)
    return found
