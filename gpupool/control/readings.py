"""Boils agents' reports down to what the scheduler decides on, as they arrive."""

from collections import OrderedDict, deque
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

_Taken = list[tuple[str, int | None, int | None, int | None]]  # the latter, of each GPU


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
    taken: _Taken
    sustained: list[_Taken]  # those of the last seconds, once there are enough
    repeats: int  # how many reports in a row have had these gauges

    @cached_property
    def gauges(self) -> dict[str, Gauges]:
        """Worked out on demand, since in a large pool most reports are replaced before anybody looks."""
        earlier: dict[str, _Taken] = {}
        for each in self.sustained:
            for gpu in each:
                earlier.setdefault(gpu[0], []).append(gpu)
        return {
            uuid: Gauges(load, used, *_lowest(earlier.get(uuid, []))) for uuid, load, used, _ in self.taken
        }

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
        self._recent: dict[str, deque[tuple[float, _Taken]]] = {}

    def hear(self, node: str, report: Report, now: float, *, same_facts: bool = False) -> None:
        """With `same_facts`, the caller has compared it with the last."""
        if (former := self.of_node.get(node)) is None:
            self._recent[node] = deque(maxlen=64)
        recent, taken = self._recent[node], list(map(_gauge_sources, report.gpus))
        for lease in (former.held.keys() - report.activity.keys()) if former else ():
            self.activity.pop(lease, None)
        self.activity.update(report.activity)
        recent.append((now, taken))
        while len(recent) > 1 and now - recent[1][0] >= SUSTAINED_SECONDS:
            recent.popleft()
        has_lasted = now - recent[0][0] >= SUSTAINED_SECONDS or len(recent) == recent.maxlen
        sustained = [each for _, each in recent if has_lasted]
        latest = self.of_node[node] = _digest(report, taken, sustained, former, same_facts)
        if former is None or not (same_facts or former.has_the_facts_of(latest)):
            self.new_facts.add(node)
        elif not (former.is_steady and latest.is_steady and latest.repeats > 1):
            self._new_gauges[node] = None

    def take_new_gauges(self, at_most: int) -> list[str]:
        """Nodes whose gauges may have changed since they were last taken."""
        return [self._new_gauges.popitem(last=False)[0] for _ in range(min(len(self._new_gauges), at_most))]


def _digest(
    report: Report, taken: _Taken, sustained: list[_Taken], former: NodeReadings | None, same_facts: bool
) -> NodeReadings:
    held = {lease: activity.memory for lease, activity in report.activity.items()}
    if former and (same_facts or _have_the_same_cards(former.report, report)):
        libraries, cards = former.libraries, former.cards
    else:
        libraries = frozenset(library for each in report.library_sets for library in each.libraries)
        cards = {gpu.uuid: _card(gpu) for gpu in report.gpus}
    repeats = former.repeats if former and former.held == held and former.taken == taken else 0
    return NodeReadings(report.cuda, libraries, cards, held, report, taken, sustained, repeats + 1)


def _have_the_same_cards(one: Report, other: Report) -> bool:
    sources = [(each.library_sets, list(map(_card_sources, each.gpus))) for each in (one, other)]
    return sources[0] == sources[1]


def _card(gpu: GpuReport) -> Card:
    fault = (gpu.self_test.reason or "") if gpu.self_test.state == "failed" else None
    faults = (gpu.xid, gpu.ecc_errors, gpu.driver_mismatch)
    return Card(fault, gpu.capability, gpu.mig, gpu.outsiders or 0, faults)


def _lowest(recent: _Taken) -> tuple[int | None, int | None]:
    loads = [load for _, load, _, _ in recent if load is not None]
    temperatures = [temperature for _, _, _, temperature in recent if temperature is not None]
    return min(loads, default=None), min(temperatures, default=None)
