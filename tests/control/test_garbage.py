"""In a process of its own, since collecting changes the whole interpreter's settings."""

import subprocess
import sys

SERVER = """
import asyncio, ctypes, mmap
from gpupool.control import garbage

def is_resident(address):
    flag = ctypes.c_ubyte()
    assert ctypes.CDLL(None).mincore(ctypes.c_void_p(address & -mmap.PAGESIZE), 1, ctypes.byref(flag)) == 0
    return flag.value & 1

async def main():
    garbage._STEPS_A_LOOK, garbage._YOUNG_SECONDS, garbage._GROWTH = 1, 0.01, 100
    blocks = [b"x" * size for size in [60_000] * 100]
    holes = [id(block) + 30_000 for block in blocks[1:-1:2]]
    del blocks[1:-1:2]
    assert all(map(is_resident, holes))
    collecting = asyncio.create_task(garbage.collect())
    while sum(map(is_resident, holes)) > len(holes) // 2:
        assert not collecting.done()
        await asyncio.sleep(0.01)

asyncio.run(main())
"""


def test_the_holes_in_the_heap_go_back_to_the_system():
    subprocess.run([sys.executable, "-c", SERVER], check=True, timeout=60)
