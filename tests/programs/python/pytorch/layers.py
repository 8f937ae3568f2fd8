"""The layers and products that take other ways through cuDNN, cuBLAS and cuBLASLt."""

from functools import partial

import torch
from common import exact, near, randn, run_sections, with_gradients
from sections import SECTIONS, section
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel


def recurrent(kind):
    """cuDNN keeps the dropout's state on the GPU, and each round goes on from the last."""
    layers = kind(16, 32, num_layers=2, dropout=0.5, bidirectional=True).cuda()
    inputs = randn(6, 4, 16, grad=True)
    while True:
        output = layers(inputs)[0]
        assert "Cudnn" in output.grad_fn.name(), output.grad_fn
        yield with_gradients(output, inputs, layers.weight_hh_l0)


SECTIONS["lstm"] = partial(recurrent, nn.LSTM)
SECTIONS["gru"] = partial(recurrent, nn.GRU)


@section
def packed_sequences():
    layer, inputs = nn.LSTM(16, 32).cuda(), randn(6, 3, 16, grad=True)
    return with_gradients(layer(nn.utils.rnn.pack_padded_sequence(inputs, [6, 4, 1]))[0].data, inputs)


@section
def transposed_convolution():
    inputs, weight = randn(2, 8, 6, 6, 6, grad=True), randn(8, 4, 3, 3, 3, grad=True)
    return with_gradients(functional.conv_transpose3d(inputs, weight, stride=2, groups=2), inputs, weight)


@section
def batch_norm_channels_last():
    layer, inputs = nn.BatchNorm2d(16).cuda(), randn(8, 16, 8, 8, dtype=torch.float16, grad=True)
    return with_gradients(layer(inputs.contiguous(memory_format=torch.channels_last)), inputs, layer.weight)


def ctc(targets, input_lengths, target_lengths):
    """Called directly, since the public function may choose PyTorch's own kernel."""
    scores = randn(20, 3, 8).log_softmax(2)
    return near(*torch._cudnn_ctc_loss(scores, targets, input_lengths, target_lengths, 0, True, False))


@section
def ctc_with_host_targets():
    return ctc(torch.randint(1, 8, (12,), dtype=torch.int32), [20, 20, 20], [5, 4, 3])


@section
def ctc_with_device_targets():
    lengths = (torch.tensor(each, dtype=torch.int32).cuda() for each in ([20, 20, 20], [5, 4, 3]))
    return ctc(torch.randint(1, 8, (12,), dtype=torch.int32).cuda(), *lengths)


@section
def grid_sample():
    images, theta = randn(2, 3, 8, 8, grad=True), randn(2, 2, 3, grad=True)
    grid = functional.affine_grid(theta, [2, 3, 8, 8], align_corners=True)
    return with_gradients(functional.grid_sample(images, grid, align_corners=True), images, theta)


@section
def cudnn_affine_grid():
    theta = randn(2, 2, 3, grad=True)
    return with_gradients(torch.cudnn_affine_grid_generator(theta, 2, 3, 8, 8), theta)


def attention(backend):
    inputs = [randn(2, 4, 128, 64, dtype=torch.float16, grad=True) for _ in range(3)]
    with sdpa_kernel(backend):
        return with_gradients(functional.scaled_dot_product_attention(*inputs, is_causal=True), *inputs)


for backend in ("MATH", "FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION"):
    SECTIONS[backend.lower()] = partial(attention, getattr(SDPBackend, backend))


def product(function, *shapes):
    kinds = (torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.complex64)
    return exact(*(function(*(randn(*shape, dtype=kind) for shape in shapes)) for kind in kinds))


SECTIONS["linear"] = partial(product, functional.linear, (32, 64), (48, 64), (48,))
SECTIONS["addmm"] = partial(product, partial(torch.addmm, beta=0.5, alpha=2), (32, 48), (32, 64), (64, 48))
SECTIONS["bmm"] = partial(product, torch.bmm, (4, 32, 64), (4, 64, 48))
SECTIONS["dot"] = partial(product, torch.dot, (1000,), (1000,))
SECTIONS["mv"] = partial(product, torch.mv, (32, 64), (64,))


@section
def int_mm():
    left, right = torch.randint(-100, 100, (2, 32, 64), dtype=torch.int8)
    result = torch._int_mm(left.cuda(), right.cuda().T)
    assert torch.equal(result.cpu(), left.int() @ right.int().T)
    return exact(result)


@section
def fp8_scaled_mm():
    left, right = (randn(32, 64).to(torch.float8_e4m3fn) for _ in range(2))
    scales = torch.tensor(0.5).cuda(), torch.tensor(3.0).cuda()
    return exact(torch._scaled_mm(left, right.T, *scales, out_dtype=torch.bfloat16))


run_sections()
