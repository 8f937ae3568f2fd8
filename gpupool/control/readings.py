"""Boils agents' reports down to what the scheduler decides on, as they arrive."""

from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from gpupool.scheduling.gpu import Signs
from gpupool.wire.nodes import Activity, GpuReport, Library, Report

# A load or a temperature must last this long to fire a rule.
SUSTAINED_SECONDS = 5.0

# All that a `Card` is made of, and all that `Gauges` are.
_card_sources = attrgetter(
    "uuid", "self_test", "capability", "mig", "outsiders", "xid", "ecc_errors", "driver_mismatch"
)
_gauge_sources = attrgetter("uuid", "load_percent", "memory_used", "temperature_c")


class Card(NamedTuple):
    """Changes in these count at once."""

    fault: str | None
    capability: int | None
    mig: bool
    outsiders: int
    faults: tuple[int | None, int | None, bool]


class Gauges(NamedTuple):
    """These change all the time, so in a large pool they are taken over a few nodes at a time."""

    load_percent: int | None
    memory_used: int | None
    sustained_load: int | None
    sustained_temperature: int | None


@dataclass(frozen=True)
class NodeReadings:
    cuda: int | None
    libraries: frozenset[Library]
    cards: dict[str, Card]  # by UUID
    held: dict[str, int]  # GPU memory, by lease
    report: Report
    sustained: list[Report]  # those of the last seconds, once there are enough
    repeats: int  # how many reports in a row have had these gauges

    @cached_property
    def gauges(self) -> dict[str, Gauges]:
        """Worked out on demand, since in a large pool most reports are replaced before anybody looks."""
        earlier: dict[str, list[GpuReport]] = {}
        for each in self.sustained:
            for gpu in each.gpus:
                earlier.setdefault(gpu.uuid, []).append(gpu)
        return {gpu.uuid: _gauges(gpu, earlier.get(gpu.uuid, [])) for gpu in self.report.gpus}

    @property
    def is_steady(self) -> bool:
        """So that another such report changes nothing."""
        return 0 < len(self.sustained) <= self.repeats

    def has_the_facts_of(self, other: "NodeReadings") -> bool:
        return (self.cuda, self.libraries, self.cards) == (other.cuda, other.libraries, other.cards)

    def signs(self, uuid: str) -> Signs:
        gauges = self.gauges[uuid]
        return Signs(gauges.sustained_load, gauges.sustained_temperature, *self.cards[uuid].faults)


class Readings:
    """The server's loop writes it. Another thread may look things up meanwhile, and pop what has changed."""

    def __init__(self) -> None:
        self.of_node: dict[str, NodeReadings] = {}
        self.activity: dict[str, Activity] = {}  # by lease
        self.new_facts: set[str] = set()
        self._new_gauges: OrderedDict[str, None] = OrderedDict()  # the longest unread first
        self._recent: dict[str, deque[tuple[float, Report]]] = {}

    def hear(self, node: str, report: Report, now: float) -> None:
        recent = self._recent.setdefault(node, deque(maxlen=64))
        for lease in (recent[-1][1].activity.keys() - report.activity.keys()) if recent else ():
            self.activity.pop(lease, None)
        self.activity.update(report.activity)
        recent.append((now, report))
        while len(recent) > 1 and now - recent[1][0] >= SUSTAINED_SECONDS:
            recent.popleft()
        has_lasted = now - recent[0][0] >= SUSTAINED_SECONDS or len(recent) == recent.maxlen
        former = self.of_node.get(node)
        latest = self.of_node[node] = _digest(report, [each for _, each in recent if has_lasted], former)
        if former is None or not former.has_the_facts_of(latest):
            self.new_facts.add(node)
        elif not (former.is_steady and latest.is_steady and latest.repeats > 1):
            self._new_gauges[node] = None

    def take_new_gauges(self, at_most: int) -> list[str]:
        """Nodes whose gauges may have changed since they were last taken."""
        return [self._new_gauges.popitem(last=False)[0] for _ in range(min(len(self._new_gauges), at_most))]


def _digest(report: Report, sustained: list[Report], former: NodeReadings | None) -> NodeReadings:
    held = {lease: activity.memory for lease, activity in report.activity.items()}
    if former and former.report.library_sets == report.library_sets and _agree(_card_sources, former, report):
        libraries, cards = former.libraries, former.cards
    else:
        libraries = frozenset(library for each in report.library_sets for library in each.libraries)
        cards = {gpu.uuid: _card(gpu) for gpu in report.gpus}
    repeats = (
        former.repeats if former and former.held == held and _agree(_gauge_sources, former, report) else 0
    )
    return NodeReadings(report.cuda, libraries, cards, held, report, sustained, repeats + 1)


def _agree(sources: Callable[[GpuReport], object], former: NodeReadings, report: Report) -> bool:
    return list(map(sources, former.report.gpus)) == list(map(sources, report.gpus))


def _card(gpu: GpuReport) -> Card:
    fault = (gpu.self_test.reason or "") if gpu.self_test.state == "failed" else None
    faults = (gpu.xid, gpu.ecc_errors, gpu.driver_mismatch)
    return Card(fault, gpu.capability, gpu.mig, gpu.outsiders or 0, faults)


def _gauges(gpu: GpuReport, recent: list[GpuReport]) -> Gauges:
    loads = [each.load_percent for each in recent if each.load_percent is not None]
    temperatures = [each.temperature_c for each in recent if each.temperature_c is not None]
    return Gauges(
        gpu.load_percent, gpu.memory_used, min(loads, default=None), min(temperatures, default=None)
    )
