"""What a session asks for."""

import math
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median
from typing import NamedTuple

from gpupool.scheduling.filters import Filter
from gpupool.scheduling.gpu import Claim, Gpu
from gpupool.wire.api import Link, Policy, Wishes
from gpupool.wire.nodes import Library

# Links are compared by the time of a stretch of typical work: this many waits, and this many bytes.
_WAITS, _BYTES = 10, 1 << 20
# Below this the link is not what a program waits for, and its measurements are mostly noise.
_QUICK_MS = 20.0


class Place(NamedTuple):
    node: str
    gpu: int | None  # its index; None: any of the node's

    def __str__(self) -> str:
        return self.node if self.gpu is None else f"{self.node}:{self.gpu}"


@dataclass(frozen=True)
class Request:
    gpus: int = 1
    claim: Claim = field(default_factory=Claim)
    policy: Policy = "auto"
    node: str | None = None  # overrides the policy
    home: str | None = None  # the node that the program runs on, if its machine is one
    direct: bool = False  # the program needs the driver of its own machine
    libraries: frozenset[Library] = frozenset()  # that the program may come to need
    filter: Filter = field(default_factory=Filter)
    links: Mapping[str, Link] = field(default_factory=dict)  # from its machine, by node
    unreachable: frozenset[str] = frozenset()  # nodes
    places: tuple[Place, ...] = ()  # one for each vGPU, in place of `node`
    # In a part: the one GPU of its node that it may have, or those that other parts name.
    index: int | None = None
    spared: frozenset[int] = frozenset()

    @cached_property
    def parts(self) -> dict[Place, "Request"]:
        """A request for each different one of its places. No two of them can want the same GPU."""

        def part(place: Place, gpus: int) -> Request:
            named = (each.gpu for each in self.places if each.node == place.node and each != place)
            spared = frozenset(index for index in named if index is not None)
            return replace(self, gpus=gpus, node=place.node, places=(), index=place.gpu, spared=spared)

        return {place: part(place, gpus) for place, gpus in Counter(self.places).items()}

    def up_to(self, largest_card: int | None) -> "Request":
        """A lease with no limit counts against a quota as its whole card."""
        if largest_card is None or self.claim.memory:
            return self
        return replace(self, filter=replace(self.filter, largest=largest_card))

    def allows_place(self, gpu: Gpu) -> bool:
        if self.places:
            return (gpu.node, gpu.index) in self.parts or (gpu.node, None) in self.parts
        is_its_node = self.only_node in (None, gpu.node)
        return is_its_node and self.index in (None, gpu.index) and gpu.index not in self.spared

    @cached_property
    def only_node(self) -> str | None:
        if self.places:
            return self.places[0].node if len({place.node for place in self.places}) == 1 else None
        return self.node or (self.home if self.direct or self.policy == "local_first" else None)

    @cached_property
    def shape(self) -> str:
        """Requests of one shape either all fit or all do not."""
        facts = (
            self.gpus,
            self.claim,
            self.only_node,
            self.direct,
            self.filter.key,
            sorted(self.unreachable),
            self.places,
            self.index,
            sorted(self.spared),
        )
        return sys.intern(repr(facts))

    @cached_property
    def link_costs(self) -> dict[str, float]:
        """On the scale of a GPU's busyness: a link half as fast weighs as much as one more lease."""
        return {node: link_cost(link) for node, link in self.links.items()}

    @cached_property
    def unmeasured_link_cost(self) -> float:
        return median(self.link_costs.values()) if self.links else 0.0

    @cached_property
    def near_nodes(self) -> frozenset[str]:
        """Its own, and those with a better link than most."""
        near = (node for node, cost in self.link_costs.items() if cost < self.unmeasured_link_cost)
        return frozenset([*near, *filter(None, [self.home])]) - self.unreachable

    def cost_of_link(self, node: str) -> float:
        return 0.0 if node == self.home else self.link_costs.get(node, self.unmeasured_link_cost)


def request_for(wishes: Wishes, home: str | None, is_allocation: bool = False) -> Request:
    stays = is_allocation or wishes.direct
    return Request(
        wishes.gpus or 1,
        Claim(wishes.exclusive, wishes.memory),
        wishes.policy,
        wishes.node,
        home,
        wishes.direct,
        frozenset(wishes.libraries),
        Filter(tuple(wishes.models), wishes.gpu_memory or 0, tuple(wishes.labels), wishes.needs, stays=stays),
        {link.node: link for link in wishes.links},
        frozenset(wishes.unreachable) - {home},
        tuple(map(_place, wishes.places)),
    )


def _place(name: str) -> Place:
    node, _, index = name.partition(":")
    return Place(node, int(index) if index else None)


def link_cost(link: Link) -> float:
    milliseconds = _WAITS * link.round_trip_ms + _BYTES / max(link.rate, 1) * 1000
    return math.log2(max(1, milliseconds / _QUICK_MS))
