"""The allocator that maps and unmaps pieces of one long range of addresses."""

import itertools
import os

os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"

import torch
from common import batch, near, run_sections, sgd, small_network, train_step
from sections import section


@section
def growing_and_shrinking():
    held = {}
    for first in itertools.count(1, 4):
        for value in range(first, first + 4):
            held[value] = torch.full((value << 20,), value, dtype=torch.int32, device="cuda")
        del held[first], held[first + 2]
        torch.cuda.empty_cache()
        assert {segment["is_expandable"] for segment in torch.cuda.memory_snapshot()} == {True}
        assert all((tensor == value).all() for value, tensor in held.items())
        yield sorted(held)


@section
def training():
    model = small_network()
    optimizer = sgd(model)
    while True:
        yield near(train_step(model, optimizer, *batch()))


run_sections()
