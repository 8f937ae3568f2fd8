"""How good this machine's links to the nodes are. They are measured now and then, and remembered."""

import contextlib
import hashlib
import os
import time
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from gpupool.errors import PoolError
from gpupool.home import home, write_private
from gpupool.wire.api import Link
from gpupool.wire.http import ControlPlane
from gpupool.wire.overview import NodeAddress, Overview
from gpupool.wire.proxy import chosen_proxy

MAX_LINKS = 256
NODES_IN_A_ROUND = 16
FRESH_SECONDS = 600.0
# Between rounds, while nodes are still to be measured. At this pace MAX_LINKS of them stay fresh.
REST_SECONDS = 30.0


class _Reading(Struct):
    at: float
    # The round trip in milliseconds and the rate, unless the node did not answer.
    link: tuple[Annotated[float, Meta(gt=0, le=1e4)], Annotated[int, Meta(gt=0, le=1 << 40)]] | None


class _Memory(Struct):
    next_round_at: float = 0
    readings: dict[str, _Reading] = {}


def measured_links(pool: ControlPlane, own_node: str | None) -> list[Link]:
    """Never fails: a link that is not known is left out."""
    path, now = _memory_path(pool), time.time()
    memory = _recall(path)
    # The upper bound is for a clock that has been set back.
    if not now < memory.next_round_at <= now + FRESH_SECONDS:
        with contextlib.suppress(PoolError, OSError):
            nodes = [node for node in pool.get("overview", Overview).nodes if node.name != own_node]
            memory = _after_a_round(memory, nodes, now)
            write_private(path, msgspec.json.encode(memory))
    newest_first = sorted(memory.readings.items(), key=lambda item: -item[1].at)
    links = [Link(node, *reading.link) for node, reading in newest_first if reading.link and node != own_node]
    return links[:MAX_LINKS]


def _memory_path(pool: ControlPlane) -> Path:
    """Machines may share a home folder, and a proxy changes every link."""
    way = f" {proxy.address}" if (proxy := chosen_proxy()) else ""
    key = hashlib.sha256(os.fsencode(f"{os.uname().nodename} {pool.url}{way}")).hexdigest()[:32]
    return home() / "links" / f"{key}.json"


def _recall(path: Path) -> _Memory:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Memory)
    except (OSError, ValueError, msgspec.DecodeError, RecursionError):
        return _Memory()


def _after_a_round(memory: _Memory, nodes: list[NodeAddress], now: float) -> _Memory:
    if len(nodes) < 2:  # there is nothing to choose between
        return _Memory(now + REST_SECONDS)
    from gpupool.client.probes import probe

    known = {name: reading for name, reading in memory.readings.items() if reading.at <= now}
    readings = {node.name: known.get(node.name, _Reading(0, None)) for node in nodes}
    due = [node for node in nodes if readings[node.name].at + FRESH_SECONDS <= now]
    chosen = sorted(due, key=lambda node: readings[node.name].at)[:NODES_IN_A_ROUND]
    links = {link.node: (link.round_trip_ms, link.rate) for link in probe(chosen)}
    readings |= {node.name: _Reading(now, links.get(node.name)) for node in chosen}
    stale_at = min(reading.at for reading in readings.values()) + FRESH_SECONDS
    return _Memory(max(stale_at, now + REST_SECONDS), readings)
