"""The feed's rows of nodes, and their readings."""

from collections import defaultdict
from collections.abc import Mapping, Set

from gpupool.control import views
from gpupool.control.feed.stored import OpenLease, StoredNode
from gpupool.control.feed.table import Table
from gpupool.control.history import samples
from gpupool.control.presence import Reports
from gpupool.wire.api import GpuView
from gpupool.wire.feed import GpuReadings, GpuRow, NodeRow
from gpupool.wire.nodes import Report

_UNREAD = (None, None, None, None, 0, None)
_COPIED = [name for name in GpuRow.__struct_fields__ if name in GpuView.__struct_fields__]


class NodeBoard:
    def __init__(self) -> None:
        self.nodes: Table[NodeRow] = Table()
        self.readings: Table[list[GpuReadings]] = Table()
        self._stored: dict[str, StoredNode] = {}
        self._leases_of_session: dict[str, list[OpenLease]] = {}
        self._leases_on: defaultdict[str, set[OpenLease]] = defaultdict(set)  # by node
        self._nodes_of_card: defaultdict[str, set[str]] = defaultdict(set)
        self._emptying: Set[str] = frozenset()
        self._reports: dict[str, Report | None] = {}  # from which the readings were taken
        self._facts: dict[str, bytes | None] = {}  # from which the rows were made
        self._outdated: set[str] = set()

    def learn_nodes(self, nodes: Mapping[str, StoredNode | None]) -> None:
        for name, node in nodes.items():
            former = self._stored.pop(name, None)
            if node:
                self._stored[name] = node
            before, after = ({gpu.uuid for gpu in each.gpus} if each else set() for each in (former, node))
            for uuid in before ^ after:
                self._nodes_of_card[uuid] ^= {name}
                self._outdated |= self._nodes_of_card[uuid]
            self._outdated.add(name)

    def learn_leases(self, leases: Mapping[str, list[OpenLease]]) -> None:
        for session, current in leases.items():
            for lease in set(self._leases_of_session.pop(session, ())).symmetric_difference(current):
                self._leases_on[lease.node] ^= {lease}
                self._outdated.add(lease.node)
            if current:
                self._leases_of_session[session] = current

    def learn_emptying(self, gpus: Set[str]) -> None:
        self._outdated |= {gpu.rpartition(":")[0] for gpu in gpus ^ self._emptying}
        self._emptying = gpus

    def due(self, reports: Reports | None) -> list[str]:
        """The nodes to `update`: those that it has learnt of, and any with news in `reports`."""
        if reports is None:
            return list(self._outdated)
        heard = (name for name in self._stored if reports.get(name) is not self._reports.get(name))
        return list(self._outdated.union(heard))

    def update(self, name: str, report: Report | None, facts: bytes | None) -> None:
        if (node := self._stored.get(name)) is None:
            self.nodes.put(name, None)
            self.readings.put(name, None)
        else:
            if name in self._outdated or facts != self._facts[name]:
                self.nodes.put(name, self._row(node, report))
            self.readings.put(name, self._readings(node, report) if report else None)
            self._reports[name], self._facts[name] = report, facts
        self._outdated.discard(name)

    def forget_changes(self) -> None:
        self.nodes.changes.clear()
        self.readings.changes.clear()

    def _row(self, node: StoredNode, report: Report | None) -> NodeRow:
        leases, gpus = self._leases_on[node.row.name], []
        for gpu in node.gpus:
            claims = [lease.exclusive for lease in leases if lease.uuid == gpu.uuid]
            view = views.gpu(gpu, report, claims, sorted(self._nodes_of_card[gpu.uuid]))
            fields = {name: getattr(view, name) for name in _COPIED}
            gpus.append(GpuRow(**fields, emptying=view.id in self._emptying))
        return NodeRow(
            online=report is not None,
            labels=node.row.labels,
            reported_labels=node.row.reported_labels,
            cuda=report.cuda if report else None,
            driver_released=report is not None and report.driver_released,
            gpus=gpus,
        )

    def _readings(self, node: StoredNode, report: Report) -> list[GpuReadings]:
        taken = samples.of_gpus(report, {lease.id: lease.uuid for lease in self._leases_on[node.row.name]})
        return [GpuReadings(*taken.get(gpu.uuid, _UNREAD)) for gpu in node.gpus]
