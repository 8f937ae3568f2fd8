"""Two ranks swap managed memory with mpi4py, and then try device memory."""

import ctypes
import faulthandler
from types import SimpleNamespace

from cuda.bindings import driver
from mpi4py import MPI

SIZE = 1 << 16
faulthandler.enable()
world = MPI.COMM_WORLD


def checked(status, value=None):
    assert not status, status
    return value


def swap(allocate):
    address = int(checked(*allocate()))
    checked(*driver.cuMemsetD8(address, world.rank + 1, SIZE))
    checked(*driver.cuCtxSynchronize())
    interface = {"shape": (SIZE,), "typestr": "|u1", "data": (address, False), "version": 2}
    peer = 1 - world.rank
    world.Sendrecv_replace(SimpleNamespace(__cuda_array_interface__=interface), peer, source=peer)
    arrived = ctypes.create_string_buffer(SIZE)
    checked(*driver.cuMemcpy(ctypes.addressof(arrived), address, SIZE))
    assert arrived.raw == bytes([peer + 1]) * SIZE


checked(*driver.cuInit(0))
checked(*driver.cuCtxSetCurrent(checked(*driver.cuDevicePrimaryCtxRetain(0))))
kinds = {"managed": lambda: driver.cuMemAllocManaged(SIZE, 1), "device": lambda: driver.cuMemAlloc(SIZE)}
for kind, allocate in kinds.items():
    swap(allocate)
    if world.rank == 0:
        print(kind, flush=True)
    world.Barrier()
