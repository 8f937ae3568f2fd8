"""Programs on PyCUDA, Numba, cuda-python, CuPy and JAX, run locally, remotely and moved."""

import os
import subprocess
from functools import partial
from itertools import cycle
from pathlib import Path

import pytest

from tests.programs.against_native import check_against_native
from tests.programs.interpreters import python_command, python_with
from tests.sessions.runs import Run
from tests.support.cases import combinations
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
USUAL = [
    *((library, "moved") for library in MODULES),
    ("cuda_python", "remote"),
    ("cuda_python_runtime", "local"),
]


def command(library):
    path = f"PATH={toolkit_root() / 'bin'}:{os.environ['PATH']}"
    return "env", path, python_with(MODULES[library]), PROGRAMS / f"with_{library}.py"


@pytest.mark.parametrize(("library", "way"), combinations(MODULES, ["local", "remote", "moved"], usual=USUAL))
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


@pytest.mark.parametrize("device", [pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True)
@pytest.mark.parametrize("way", ["remote", "moved"])
@pytest.mark.parametrize(("library", "name"), [("cupy", "with_cupy_maths"), ("jax", "with_jax")])
def test_a_library_on_the_maths_libraries_gives_its_native_results(
    pool, tmp_path_factory, library, name, way
):
    command = partial(python_command, tmp_path_factory, [library], PROGRAMS / f"{name}.py")
    check_against_native(pool, tmp_path_factory, name, command, way)
