"""Kernels written in Triton, which loads and launches them through the driver."""

import torch
import triton
import triton.language as tl
from common import exact, randn, run_sections
from sections import section
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def add(left, right, result, count, block: tl.constexpr):
    places = tl.program_id(0) * block + tl.arange(0, block)
    inside = places < count
    tl.store(result + places, tl.load(left + places, inside) + tl.load(right + places, inside), inside)


@triton.jit
def double_tiles(source, result, tile: tl.constexpr):
    row, column = tl.program_id(0) * tile, tl.program_id(1) * tile
    result.store([row, column], source.load([row, column]) * 2)


@section
def plain():
    left, right, result = randn(5000), randn(5000), randn(5000)
    add[(triton.cdiv(5000, 256),)](left, right, result, 5000, block=256)
    assert torch.equal(result, left + right)
    return exact(result)


@section
def tensor_descriptors():
    source, result = randn(128, 128), randn(128, 128)
    descriptors = [TensorDescriptor.from_tensor(each, [32, 32]) for each in (source, result)]
    while True:
        source.copy_(randn(128, 128))
        double_tiles[(4, 4)](*descriptors, tile=32)
        assert torch.equal(result, source * 2)
        yield exact(result)


run_sections()
