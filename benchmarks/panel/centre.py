"""The nodes and accounts of a computing centre of any size, the same each time."""

import random
import uuid
from dataclasses import dataclass, field
from itertools import cycle
from typing import NamedTuple

from benchmarks.scheduling.crowd import GIB


class Model(NamedTuple):
    short: str
    name: str
    memory: int
    capability: int
    idle_watts: int
    most_watts: int
    labels: tuple[str, ...]


# There are so few of these that all are taken, and sessions queue for them.
SCARCE = Model("h200", "NVIDIA H200", 140 * GIB, 90, 78, 700, ("infiniband", "nvlink"))
_H100 = Model("h100", "NVIDIA H100 80GB HBM3", 80 * GIB, 90, 70, 700, ("infiniband", "nvlink"))
_A100 = Model("a100", "NVIDIA A100-SXM4-40GB", 40 * GIB, 80, 52, 400, ("infiniband",))
_L40S = Model("l40s", "NVIDIA L40S", 48 * GIB, 89, 34, 350, ())
_A10 = Model("a10", "NVIDIA A10", 24 * GIB, 86, 18, 150, ())

_GROUP_SIZES = {"astro": 5, "bio": 7, "chem": 8, "climate": 4, "nlp": 8, "vision": 7}
GROUPS = {group: [f"{group}-{n:02}" for n in range(1, size + 1)] for group, size in _GROUP_SIZES.items()}
# It holds all that its quota allows, and has asked for more.
AT_QUOTA = "course-01"

_RACK = 20  # nodes
_LEAST_FOR_ODDITIES = 8  # nodes


@dataclass
class Host:
    name: str
    model: Model
    uuids: list[str]
    labels: list[str]
    is_offline: bool = False
    drained: set[int] = field(default_factory=set)  # GPUs, by index
    failed: set[int] = field(default_factory=set)

    @property
    def local_proof(self) -> str:
        return f"proof of {self.name}"

    @property
    def in_service(self) -> list[int]:
        return [] if self.is_offline else sorted(set(range(len(self.uuids))) - self.drained - self.failed)


def hosts(count: int, gpus_each: int) -> list[Host]:
    dice = random.Random(1)
    scarce = max(1, count // 100) if count >= _LEAST_FOR_ODDITIES else 0
    usual = count - scarce
    mix = [_H100] * 3 + [_A100] * 3 + [_L40S] * 2 + [_A10] * 2
    models = [mix[number * len(mix) // usual] for number in range(usual)] + [SCARCE] * scarce
    found = [
        Host(
            f"{model.short}-{number - models.index(model) + 1:0{len(str(count - 1))}}",
            model,
            [f"GPU-{uuid.UUID(int=dice.getrandbits(128))}" for _ in range(gpus_each)],
            sorted([*model.labels, f"rack=r{number // _RACK + 1:02}"]),
        )
        for number, model in enumerate(models)
    ]
    odd = dice.sample(found[1:usual], 3 * max(1, count // 200)) if scarce else []
    for host, oddity in zip(odd, cycle(["offline", "drained", "failed"])):
        host.is_offline = oddity == "offline"
        host.drained = set(range(gpus_each)) if oddity == "drained" else set()
        host.failed = {dice.randrange(gpus_each)} if oddity == "failed" else set()
    return found
