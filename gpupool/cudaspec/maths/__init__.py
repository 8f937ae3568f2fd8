"""NVIDIA's maths libraries, a file for each. They run in the executor, from the node's own copies."""

from gpupool.cudaspec.maths import cublas, cublaslt, cudnn, cufft, curand, cusolver, cusparse
from gpupool.cudaspec.maths.rows import Library

LIBRARIES = [each.LIBRARY for each in (cublaslt, cublas, cudnn, cufft, curand, cusparse, cusolver)]
SONAMES = {soname: library for library in LIBRARIES for soname in library.sonames}


def library_in(file: str) -> Library | None:
    """The served library that a file of this name holds, such as libcublas.so.13.1.0.3."""
    return SONAMES.get(".".join(file.split(".")[:3]))
