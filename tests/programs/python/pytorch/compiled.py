"""torch.compile, whose kernels are Triton's, with library calls between them."""

import torch
from common import near, randn, run_sections, sgd, train_step
from sections import section
from torch import nn
from torch._dynamo.utils import counters


@section
def training():
    model = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 8)).cuda()
    optimizer, compiled = sgd(model), torch.compile(model, fullgraph=True)
    while True:
        yield near(*(train_step(compiled, optimizer, randn(16, 32), randn(16, 8)) for _ in range(2)))


@section
def reduce_overhead():
    def function(inputs, weight):
        return (inputs @ weight).tanh() + 1

    compiled = torch.compile(function, mode="reduce-overhead", fullgraph=True)
    while True:
        # The first call warms up, the second captures a graph, and the rest replay it.
        for _ in range(3):
            inputs = randn(16, 32), randn(32, 32)
            torch.compiler.cudagraph_mark_step_begin()
            output = compiled(*inputs).clone()
            torch.testing.assert_close(output, function(*inputs), rtol=1e-3, atol=1e-3)
        assert not counters["inductor"]["cudagraph_skips"]
        yield near(output)


run_sections()
