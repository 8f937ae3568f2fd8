"""What a move costs, from a remote node home.

A part is a generator. Up to its `yield` it starts what is slow to start, side by side with the other parts.
After it, it measures, and has the machine to itself.
"""

import sys
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from benchmarks.moves import baseline, hot_set, memory, parking, pytorch
from benchmarks.moves.program import Failed
from benchmarks.moves.workbench import Part, Workbench
from gpupool.errors import PoolError

# Those that hold the GPU's memory while they wait come first, and those that may leave it stuck last.
PARTS: dict[str, Callable[[Workbench], Part]] = {
    "move-age": hot_set.age,
    "move-decode": pytorch.decode,
    "move-train": pytorch.train,
    "move-exact": pytorch.deterministic_train,
    "move-pause": hot_set.pause,
    "move-speed": hot_set.speed,
    "move-memory": memory.host_memory,
    "move-park": parking.park_and_resume,
    "move-baseline": baseline.nvidia_checkpoint,
}


def _advance(name: str, part: Part) -> bool:
    try:
        next(part, None)
    except (Failed, PoolError) as failure:
        print(f"gpupool: {name} failed: {failure}", file=sys.stderr, flush=True)
    except Exception:
        print(f"gpupool: {name} failed:\n{traceback.format_exc()}", end="", file=sys.stderr, flush=True)
    else:
        return True
    return False


def report(names: Sequence[str], bench: Workbench) -> bool:
    """Whether every part ran, with right results. One that fails does not stop the rest."""
    with ExitStack() as stack:
        parts = [stack.enter_context(closing(PARTS[name](bench))) for name in names]
        with ThreadPoolExecutor(len(PARTS)) as threads:
            outcomes = list(threads.map(_advance, names, parts))
        for name, part in zip(names, parts, strict=True):
            began = time.monotonic()
            outcomes.append(_advance(name, part))
            print(f"\n({name} took {time.monotonic() - began:.0f} s)", flush=True)
    return all(outcomes)
