"""caching_allocator.py MANNER: poses as PyTorch's allocator, and tells which blocks a move has carried."""

import ctypes
import select
import sys
import threading
import time
from ctypes import byref, c_size_t, c_uint64
from types import SimpleNamespace

SIZE = 2 << 20
BLOCKS = {
    "in use": ("active_allocated", (0, 0)),
    "free": ("inactive", (0, 0)),
    "awaiting a stream": ("active_pending_free", (0, 0)),
    "free in a graph's pool": ("inactive", (0, 1)),
}
manner = sys.argv[1]
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert not (
    cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(byref(context), 0) or cuda.cuCtxSetCurrent(context)
)
addresses = {name: c_uint64() for name in BLOCKS}
for address in addresses.values():
    assert not cuda.cuMemAlloc_v2(byref(address), c_size_t(SIZE))
    assert not cuda.cuMemsetD8_v2(address, 7, c_size_t(SIZE))


def work():
    assert not (
        cuda.cuCtxSetCurrent(context) or cuda.cuMemsetD8Async(addresses["in use"], 7, c_size_t(8), None)
    )


def memory_snapshot():
    if manner == "late":
        time.sleep(0.2)
    if manner == "called-meanwhile":
        threading.Thread(target=work).start()
        time.sleep(0.05)
    return [
        {
            "address": addresses[name].value,
            "segment_pool_id": pool,
            "blocks": [{"size": SIZE, "state": state}],
        }
        for name, (state, pool) in BLOCKS.items()
    ]


sys.modules["torch"] = SimpleNamespace(cuda=SimpleNamespace(memory_snapshot=memory_snapshot))
assert not cuda.cuCtxSynchronize()
print("checkpoint", flush=True)
while not select.select([sys.stdin], [], [], 0.002)[0]:
    if manner != "idle":
        work()
    if manner not in ("idle", "never-synchronised"):
        assert not cuda.cuCtxSynchronize()

for name, address in addresses.items():
    content = ctypes.create_string_buffer(SIZE)
    assert not cuda.cuMemcpyDtoH_v2(content, address, c_size_t(SIZE))
    print(f"{name}:", {bytes([7]) * SIZE: "kept", bytes(SIZE): "skipped"}[content.raw])
print("ok")
