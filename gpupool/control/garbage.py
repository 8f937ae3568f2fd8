"""Collects cyclic garbage in short steps. A full pass stops a large pool's server for tenths of a second."""

import asyncio
import ctypes
import gc
import sys

from gpupool.control.turns import stand_aside

_YOUNG_SECONDS = 0.2
_STEPS_A_LOOK = 300
_YOUNG_OBJECTS = 20_000
_NEVER = 1 << 30
_GROWTH = 1.5


async def collect() -> None:
    """Goes through everything only when memory has grown by half since it last did."""
    usual = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS, 1, _NEVER)
    try:
        await _collect_the_young()  # what a server takes on as it starts is no garbage
        while True:
            limit = _GROWTH * sys.getallocatedblocks()
            while sys.getallocatedblocks() <= limit:
                await _collect_the_young()
                # malloc would keep the holes in its heaps. Other threads run meanwhile.
                await asyncio.to_thread(ctypes.CDLL(None).malloc_trim, 0)
            gc.collect()
    finally:
        gc.set_threshold(*usual)


async def _collect_the_young() -> None:
    """The collector counts only net growth, so reports that replace each other would pile up."""
    for _ in range(_STEPS_A_LOOK):
        await asyncio.sleep(_YOUNG_SECONDS)
        await stand_aside()
        gc.collect(1)
