"""Finds a Python that has a program's libraries, which are too large to be development dependencies."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

PYTHONS = [python for python in (sys.executable, os.environ.get("GPUPOOL_TEST_PYTHON")) if python]


@cache
def python_with(*modules):
    """This Python if it has them, or else the one that GPUPOOL_TEST_PYTHON names."""
    look = f"import importlib.util as util; assert all(map(util.find_spec, {modules!r}))"
    for python in PYTHONS:
        if subprocess.run([python, "-c", look], capture_output=True).returncode == 0:
            return python
    pytest.skip(f"needs {' and '.join(modules)}; see docs/development.md")


def python_command(tmp_path_factory, modules, *arguments):
    """Each run gets empty caches, so that none lives on what a native one compiled."""
    folder = tmp_path_factory.mktemp("caches")
    caches = ("CUPY_CACHE_DIR", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "IPYTHONDIR")
    path = filter(None, (str(Path(__file__).parent / "python"), os.environ.get("PYTHONPATH")))
    return [
        "env",
        *(f"{name}={folder / name}" for name in caches),
        f"PYTHONPATH={os.pathsep.join(path)}",
        # A dozen of these run at once.
        *("OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "TORCHINDUCTOR_COMPILE_THREADS=2"),
        *("GLOO_SOCKET_IFNAME=lo", "NCCL_SOCKET_IFNAME=lo"),
        python_with(*modules),
        *arguments,
    ]
