"""CUDA graphs with library calls inside, captured before a move and replayed after it."""

from functools import partial

import torch
from common import batch, near, randn, run_sections, sgd, small_network, train_step
from sections import SECTIONS, section
from torch.nn import functional


def captured(work):
    """Returns the graph and its output. Libraries make their handles and plans in the runs before."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            work()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = work()
    return graph, output


def replayed(function, *shapes):
    inputs = [randn(*shape) for shape in shapes]
    graph, output = captured(lambda: function(*inputs))
    while True:
        for each in inputs:
            each.copy_(randn(*each.shape))
        graph.replay()
        torch.testing.assert_close(output, function(*inputs), rtol=1e-3, atol=1e-3)
        yield near(output)


SECTIONS["kernels_alone"] = partial(replayed, lambda values: values.sin().sum(0), (64, 64))
SECTIONS["cublas"] = partial(replayed, torch.mm, (64, 128), (128, 32))
SECTIONS["cublas_lt"] = partial(replayed, functional.linear, (64, 128), (32, 128), (32,))
SECTIONS["cudnn"] = partial(replayed, functional.conv2d, (4, 8, 16, 16), (16, 8, 3, 3))


@section
def recurrent():
    layer = torch.nn.LSTM(16, 32).cuda().requires_grad_(False)
    yield from replayed(lambda inputs: layer(inputs)[0], (6, 4, 16))


@section
def captured_afresh():
    return next(replayed(torch.mm, (32, 64), (64, 32)))


@section
def training_step():
    model, (inputs, targets) = small_network(), batch()
    graph, loss = captured(partial(train_step, model, optimizer := sgd(model), inputs, targets))
    while True:
        losses = []
        for _ in range(3):
            inputs.copy_(batch()[0])
            graph.replay()
            losses.append(loss.clone())
        yield near(*losses, model[0].weight, optimizer.state[model[0].weight]["momentum_buffer"])


run_sections()
