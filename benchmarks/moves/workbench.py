"""What the parts share: their sizes, and the built programs."""

import threading
from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.pool import WORKLOADS
from tools.toolkit import build_program

Part = Generator[None, None, None]


@dataclass
class Workbench:
    folder: Path
    moves: int
    large_mib: int
    held_mib: int = 8 << 10  # as in hot_set.cu
    many_launches: int = 10_000_000
    _building: defaultdict[str, threading.Lock] = field(default_factory=lambda: defaultdict(threading.Lock))

    def program(self, name: str) -> Path:
        with self._building[name]:
            if not (built := self.folder / name).exists():
                build_program(WORKLOADS / f"{name}.cu", built, "-arch=native")
        return built
