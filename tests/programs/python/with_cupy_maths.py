"""CuPy on cuBLAS, cuSOLVER, cuFFT, cuSPARSE and cuRAND."""

import cupy
import numpy as np
from cupyx.scipy import sparse
from sections import exact, near, run_sections, section

numbers = np.random.default_rng(0)
A, B = numbers.standard_normal((2, 48, 48))
THIN = A * (B > 1)


def checked(found, wanted):
    np.testing.assert_allclose(found.get(), wanted, rtol=1e-7, atol=1e-7)
    return near(found.get())


@section
def matmul():
    return checked(cupy.asarray(A) @ cupy.asarray(B), A @ B)


@section
def batched_matmul():
    stack = A.reshape(9, 16, 16)
    return checked(cupy.asarray(stack) @ cupy.asarray(stack), stack @ stack)


@section
def solve():
    return checked(cupy.linalg.solve(cupy.asarray(A), cupy.asarray(B)), np.linalg.solve(A, B))


@section
def inv():
    return checked(cupy.linalg.inv(cupy.asarray(A)), np.linalg.inv(A))


@section
def svd():
    left, values, right = cupy.linalg.svd(cupy.asarray(A))
    return checked(left * values @ right, A)


@section
def eigh():
    return checked(cupy.linalg.eigh(cupy.asarray(A + A.T))[0], np.linalg.eigvalsh(A + A.T))


@section
def fft():
    return checked(cupy.fft.fft(cupy.asarray(A + 1j * B)), np.fft.fft(A + 1j * B))


@section
def rfft2():
    return checked(cupy.fft.rfft2(cupy.asarray(A)), np.fft.rfft2(A))


def thin():
    rows, columns = (each.astype(np.int32) for each in THIN.nonzero())
    starts = np.searchsorted(rows, np.arange(len(THIN) + 1)).astype(np.int32)
    parts = tuple(map(cupy.asarray, (THIN[rows, columns], columns, starts)))
    return sparse.csr_matrix(parts, shape=THIN.shape)


@section
def sparse_by_vector():
    return checked(thin() @ cupy.asarray(B[0]), THIN @ B[0])


@section
def sparse_by_dense():
    return checked(thin() @ cupy.asarray(B), THIN @ B)


@section
def sparse_by_sparse():
    return checked((thin() @ thin()).toarray(), THIN @ THIN)


@section
def random_state():
    state = cupy.random.RandomState(7)
    while True:
        yield exact(state.uniform(size=1000).get(), state.normal(size=1000).get())


run_sections()
