"""Shared by the PyTorch programs."""

import sections
import torch
from torch import nn

torch.manual_seed(0)
# So that two choices of algorithm differ by far less than the tolerance.
torch.backends.cudnn.allow_tf32 = False
torch.backends.cudnn.deterministic = True


def _array(tensor):
    tensor = tensor.detach().cpu().to_dense()
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64).resolve_conj().numpy()


def exact(*tensors):
    return sections.exact(*map(_array, tensors))


def near(*tensors):
    return sections.near(*map(_array, tensors))


def randn(*shape, dtype=torch.float32, grad=False):
    """Drawn on the host, whose generator is seeded for each section, so that none depends on another."""
    return torch.randn(shape, dtype=dtype).cuda().requires_grad_(grad)


def with_gradients(output, *inputs):
    return near(output, *torch.autograd.grad(output, inputs, randn(*output.shape, dtype=output.dtype)))


def small_network(width=16):
    """From 3 x 16 x 16 to 16 values, through cuDNN, cuBLASLt (with a bias) and cuBLAS (without)."""
    return nn.Sequential(
        nn.Conv2d(3, width, 3, padding=1, bias=False),
        nn.BatchNorm2d(width),
        nn.GELU(),
        nn.Conv2d(width, 8, 3, stride=2, padding=1),
        nn.Flatten(),
        nn.Linear(512, 64),
        nn.Tanh(),
        nn.Linear(64, 16, bias=False),
    ).cuda()


def batch():
    return randn(8, 3, 16, 16), randn(8, 16)


def sgd(model):
    return torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)


def train_step(model, optimizer, inputs, targets):
    optimizer.zero_grad()
    loss = nn.functional.mse_loss(model(inputs), targets)
    loss.backward()
    optimizer.step()
    return loss.detach()


def run_sections():
    # torch.manual_seed would also have cuDNN's dropout start afresh, which must outlast a move.
    sections.run_sections(torch.default_generator.manual_seed)
