"""NVIDIA's maths libraries, a file for each. They run in the executor, from the node's own copies."""

from gpupool.cudaspec.maths import cublas, cublaslt, cudnn, cufft, curand, cusolver, cusparse

LIBRARIES = [each.LIBRARY for each in (cublaslt, cublas, cudnn, cufft, curand, cusparse, cusolver)]
SONAMES = {soname: library for library in LIBRARIES for soname in library.sonames}
