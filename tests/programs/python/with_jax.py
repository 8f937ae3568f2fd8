"""JAX, which compiles for the GPU itself and calls cuBLAS, cuDNN and cuFFT."""

import os

import numpy as np
from sections import near, run_sections, section

os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "JAX_PLATFORMS": "cuda"}

import jax
import jax.numpy as jnp

assert jax.default_backend() == "gpu"
jax.config.update("jax_default_matmul_precision", "highest")
numbers = np.random.default_rng(0)


def array(*shape):
    return jnp.asarray(numbers.standard_normal(shape, np.float32))


@section
def matmul():
    return near(array(128, 64) @ array(64, 32))


@section
def conv():
    return near(jax.lax.conv(array(2, 4, 16, 16), array(8, 4, 3, 3), (1, 1), "SAME"))


@section
def fft():
    return near(jnp.fft.rfft(array(4, 256)))


@section
def grad_under_jit():
    weights, inputs = array(32, 8) / 8, array(64, 32)
    gradient = jax.jit(jax.grad(lambda weights, inputs: jnp.mean(jnp.tanh(inputs @ weights) ** 2)))
    while True:
        weights -= gradient(weights, inputs)
        yield near(weights)


run_sections()
