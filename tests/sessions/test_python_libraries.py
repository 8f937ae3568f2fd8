"""Programs on PyCUDA, Numba, cuda-python and CuPy, run locally, remotely and moved at every checkpoint."""

import os
import subprocess
import sys
from functools import cache
from itertools import cycle
from pathlib import Path

import pytest

from tests.sessions.runs import Run
from tools.toolkit import toolkit_root

PROGRAMS = Path(__file__).parent.parent / "programs" / "python"
EXPECTED = Path(__file__).parent / "expected"
MODULES = {
    "pycuda": "pycuda",
    "numba": "numba_cuda",
    "cuda_python": "cuda.bindings",
    "cuda_python_runtime": "cuda.bindings",
    "cupy": "cupy",
}


@cache
def command(library):
    """With this Python if it has the library, or else with the one that GPUPOOL_TEST_PYTHON names."""
    look = f"import importlib.util as util; assert util.find_spec({MODULES[library]!r})"
    for python in filter(None, (sys.executable, os.environ.get("GPUPOOL_TEST_PYTHON"))):
        if subprocess.run([python, "-c", look], capture_output=True).returncode == 0:
            path = f"PATH={toolkit_root() / 'bin'}:{os.environ['PATH']}"
            return "env", path, python, PROGRAMS / f"with_{library}.py"
    pytest.skip(f"{library} is not installed; see docs/development.md")


@pytest.mark.parametrize("way", ["local", "remote", "moved"])
@pytest.mark.parametrize("library", MODULES)
def test_a_library_gives_its_native_results(pool, device, library, way):
    if (library, device) == ("cupy", "cpu"):
        pytest.skip("CuPy compiles to a GPU's machine code")
    expected = EXPECTED / f"with_{library}.txt"
    if device == "gpu":
        natively = subprocess.run(command(library), capture_output=True, text=True, stdin=subprocess.DEVNULL)
        print(f"with_{library}.py natively:\n{natively.stdout}")
        assert natively.returncode == 0, natively.stderr
    run = Run(pool, *command(library), node="node1" if way == "local" else "node2")
    route = cycle(["local", "node3", "node2"])
    while run.reach_checkpoint():
        if way == "moved":
            run.move(next(route))
        run.go_on()
    run.finish_well()
    assert run.stderr == (natively.stderr if device == "gpu" else "")
    if device == "gpu":
        assert run.stdout == natively.stdout
    if expected.exists():
        assert run.stdout == expected.read_text()
