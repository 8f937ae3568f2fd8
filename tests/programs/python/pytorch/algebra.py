"""torch.linalg, torch.fft and sparse products: cuSOLVER, cuBLAS's batched calls, cuFFT and cuSPARSE."""

from functools import partial

import torch
from common import near, run_sections
from sections import SECTIONS, section
from torch import fft, linalg


def like_the_host(function, *batch):
    """`function` takes two matrices, of which the first is well conditioned."""
    first, second = torch.randn(2, *batch, 16, 16, dtype=torch.float64)
    first += 10 * torch.eye(16)
    found = function(first.cuda(), second.cuda()).to_dense()
    torch.testing.assert_close(found.cpu(), function(first, second).to_dense(), rtol=1e-6, atol=1e-6)
    return near(found)


def rebuilt_from_svd(matrix, _):
    left, values, right = linalg.svd(matrix)
    return left * values.unsqueeze(-2) @ right


def thin(matrix):
    return matrix * (matrix.abs() > 1)


DENSE = {
    "solve": linalg.solve,
    "inv": lambda a, b: linalg.inv(a),
    "slogdet": lambda a, b: linalg.slogdet(a).logabsdet,
    "cholesky": lambda a, b: torch.cholesky_solve(b, linalg.cholesky(a @ a.mT)),
    "qr": lambda a, b: torch.matmul(*linalg.qr(a)),
    "svd": rebuilt_from_svd,
    "eigh": lambda a, b: linalg.eigh(a + a.mT).eigenvalues,
    "eig": lambda a, b: linalg.eigvals(a).abs().sort().values,
    "lstsq": lambda a, b: linalg.lstsq(a, b).solution,
    "solve_triangular": lambda a, b: linalg.solve_triangular(a.triu(), b, upper=True),
}
TRANSFORMS = {
    "fft": lambda a, b: fft.fft(torch.complex(a, b)),
    "rfft2": lambda a, b: fft.rfft2(a),
    "irfft": lambda a, b: fft.irfft(fft.rfft(a, n=30) * fft.rfft(b, n=30)),
    "strided_fft": lambda a, b: fft.fft(a[:, ::2], dim=0),
}
SPARSE = {
    "coo_by_dense": lambda a, b: torch.sparse.mm(thin(a).to_sparse(), b),
    "coo_by_coo": lambda a, b: torch.sparse.mm(thin(a).to_sparse(), thin(b).to_sparse()),
    "csr_by_dense": lambda a, b: thin(a).to_sparse_csr() @ b,
    "csr_by_vector": lambda a, b: thin(a).to_sparse_csr() @ b[0],
    "csr_by_csr": lambda a, b: thin(a).to_sparse_csr() @ thin(b).to_sparse_csr(),
    "csr_plus_csr": lambda a, b: thin(a).to_sparse_csr() + thin(b).to_sparse_csr(),
    "bsr_by_dense": lambda a, b: torch.addmm(b, thin(a).to_sparse_bsr((4, 4)), b),
    "sampled_addmm": lambda a, b: torch.sparse.sampled_addmm(thin(a).to_sparse_csr(), a, b),
    "csr_solve": lambda a, b: torch.triangular_solve(b, thin(a).triu().to_sparse_csr()).solution,
}
# PyTorch takes other calls for a batch.
SECTIONS |= {f"batched_{name}": partial(like_the_host, each, 12) for name, each in DENSE.items()}
SECTIONS |= {name: partial(like_the_host, each) for name, each in (DENSE | TRANSFORMS | SPARSE).items()}


@section
def fft_plans_are_kept():
    plans = torch.backends.cuda.cufft_plan_cache[0].size
    assert plans > 0
    while True:
        assert torch.backends.cuda.cufft_plan_cache[0].size == plans
        yield "yes"


run_sections()
