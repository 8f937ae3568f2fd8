"""CUDA's memory in the hands of MPI. GPUPOOL_TEST_CUDA_MPI names the folder of a CUDA-aware Open MPI."""

import os
import re
import shutil
import signal
import subprocess
from itertools import product
from pathlib import Path

import pytest

from benchmarks.scatter_gather import OPEN_MPI
from gpupool import native
from tests.programs.interpreters import python_with
from tools.toolkit import toolkit_root

PROGRAMS = Path(__file__).parent.parent / "programs" / "mpi"
SMALL, LARGE = 64, 32768  # numbers: sent at once, and fetched by the receiver
CALLS = ("send", "isend", "bcast", "alltoallv", "allreduce", "iallreduce", "bottom")
SETTINGS = OPEN_MPI | {"OMPI_MCA_mpi_yield_when_idle": "1", "OMPI_MCA_btl_tcp_if_include": "lo"}
TCP = {"OMPI_MCA_btl": "self,tcp"}
UCX = {"OMPI_MCA_pml": "ucx"}
CREATE_A_WINDOW = "from mpi4py import MPI; MPI.Win.Create(bytearray(64), comm=MPI.COMM_WORLD).Free()"
exhaustive = pytest.mark.exhaustive


class Mpi:
    def __init__(self, folder, launcher, compiler, settings):
        self.launcher, self.settings, self.program = launcher, SETTINGS | settings, folder / "buffers"
        include = f"-I{toolkit_root() / 'include'}"
        # The least that a loader's hooks see of a program's calls.
        flags = ["-fno-plt", "-Wl,-z,now"]
        subprocess.run(
            [*compiler, PROGRAMS / "buffers.c", include, *flags, native.DRIVER_SHIM, "-o", self.program],
            check=True,
        )

    def launch(self, pool, *command, node="node1", env=(), ranks=2):
        launcher = [self.launcher, "-n", ranks, *command]
        return pool.gpupool("run", "--node", node, "--", *launcher, env=self.settings | dict(env))

    def has_windows(self):
        """Natively, in ordinary memory."""
        command = [self.launcher, "-n", "2", python_with("mpi4py"), "-c", CREATE_A_WINDOW]
        return subprocess.run(command, env=os.environ | self.settings, capture_output=True).returncode == 0

    def run(self, pool, cases, **options):
        return self.launch(pool, self.program, *" ".join(cases).split(), **options)


@pytest.fixture(scope="module")
def plain_mpi(tmp_path_factory):
    if not shutil.which("mpicc") or not shutil.which("ompi_info"):
        pytest.skip("needs Open MPI and its headers")
    if "built_with_cuda_support:value:true" in subprocess.getoutput(
        "ompi_info --parsable --param mpi base -l 9"
    ):
        pytest.skip("needs an Open MPI without CUDA support")
    compiler = ["mpicc", "-Wl,--no-as-needed", "-lmpi_mpifh"]
    return Mpi(tmp_path_factory.mktemp("mpi"), "mpirun", compiler, {})


@pytest.fixture(scope="module")
def cuda_mpi(tmp_path_factory):
    if not (root := os.environ.get("GPUPOOL_TEST_CUDA_MPI")):
        pytest.skip("needs a CUDA-aware Open MPI; see docs/programs.md")
    compiler = ["cc", f"-I{root}/include", f"-L{root}/lib", f"-Wl,-rpath,{root}/lib,--no-as-needed", "-lmpi"]
    settings = {"OMPI_MCA_opal_cuda_support": "1", "LD_LIBRARY_PATH": f"{root}/lib"}
    return Mpi(tmp_path_factory.mktemp("mpi"), f"{root}/bin/mpirun", compiler, settings)


def cases_of(kinds, calls):
    return [f"{kind} {call} {count}" for kind, call, count in product(kinds, calls, (SMALL, LARGE))]


def complaints(run):
    return set(re.findall("gpupool: .*", run.stderr))


def check_passed(run, cases):
    assert (run.returncode, run.stdout.splitlines(), complaints(run)) == (0, cases, set()), run.stderr


def check_ended(run, beginning):
    """Each rank that gets that far says one line."""
    assert run.returncode == 125, run.stderr
    assert complaints(run) and all(line.startswith(f"gpupool: {beginning}") for line in complaints(run))
    assert "Segmentation" not in run.stderr


@pytest.mark.parametrize(
    ("calls", "node", "env"),
    [
        (["isend", "allreduce"], "node2", {}),
        pytest.param([*CALLS, "fortran"], "node2", {}, marks=exhaustive),
        pytest.param([*CALLS, "fortran"], "node1", TCP, marks=exhaustive),
    ],
)
def test_managed_and_pinned_memory_work_with_any_mpi(pool, plain_mpi, calls, node, env):
    cases = [*cases_of(["managed", "pinned"], calls), "device empty 64"]
    check_passed(plain_mpi.run(pool, cases, node=node, env=env), cases)


@exhaustive
@pytest.mark.parametrize("name", ["plain_mpi", "cuda_mpi"])
def test_another_rank_can_write_into_a_window(pool, request, name):
    mpi = request.getfixturevalue(name)
    if not mpi.has_windows():
        pytest.skip("this MPI has no one-sided transport here")
    cases = cases_of(["managed", "pinned", *(["device"] if name == "cuda_mpi" else [])], ["put"])
    check_passed(mpi.run(pool, cases, node="node2"), cases)


@pytest.mark.parametrize(
    ("case", "name", "env"),
    [
        (f"device send {LARGE}", ("MPI_Send", "MPI_Recv"), TCP),
        (f"variable fortran {SMALL}", ("MPI_Bcast",), {}),
        pytest.param(f"device profiled {SMALL}", ("MPI_Bcast",), {}, marks=exhaustive),
        pytest.param(f"device extension {SMALL}", ("MPIX_Allreduce_init",), {}, marks=exhaustive),
        pytest.param(f"device isend {LARGE}", ("MPI_Irecv",), {}, marks=exhaustive),
        pytest.param(f"device alltoallv {LARGE}", ("MPI_Alltoallv",), {}, marks=exhaustive),
        pytest.param(f"device allreduce {SMALL}", ("MPI_Allreduce",), {}, marks=exhaustive),
        pytest.param(f"device put {LARGE}", ("MPI_Win_create",), {}, marks=exhaustive),
    ],
)
def test_an_mpi_without_cuda_support_is_refused_device_memory(pool, plain_mpi, case, name, env):
    run = plain_mpi.run(pool, [case], env=env)
    check_ended(run, "")
    for line in complaints(run):
        assert line.split()[1] in name and "was given a device pointer, but this MPI has no CUDA" in line


def test_a_lone_rank_is_ended_only_if_mpi_does_use_device_memory(pool, plain_mpi):
    run = plain_mpi.run(pool, [f"device alone {LARGE}", f"device self {LARGE}"], ranks=1)
    check_ended(run, "MPI used a device pointer as host memory, in or after MPI_Sendrecv")
    assert run.stdout == f"device alone {LARGE}\n"


def test_mpi4py_is_refused_only_device_memory(pool, plain_mpi):
    run = plain_mpi.launch(pool, python_with("mpi4py", "cuda.bindings"), PROGRAMS / "buffers.py")
    check_ended(run, "MPI_Sendrecv_replace was given a device pointer")
    assert run.stdout == "managed\n"


@pytest.mark.parametrize(
    ("case", "env"),
    [
        (f"device bottom {SMALL}", {}),
        pytest.param(f"variable allreduce {SMALL}", {"GPUPOOL_TRUST_MPI": "1"}, marks=exhaustive),
    ],
)
def test_a_fault_of_mpis_in_device_memory_is_explained(pool, plain_mpi, case, env):
    check_ended(plain_mpi.run(pool, [case], env=env), "MPI used a device pointer as host memory")


def test_a_programs_own_faults_reach_its_own_handler(pool, plain_mpi):
    cases = ["device catch 64", "device empty 64", "device touch 64"]
    check_passed(plain_mpi.run(pool, cases), cases)


@pytest.mark.parametrize("handled_by_mpi", [False, pytest.param(True, marks=exhaustive)])
def test_a_programs_own_fault_ends_it_as_natively(pool, plain_mpi, handled_by_mpi):
    env = {} if handled_by_mpi else {"OMPI_MCA_opal_signal": "", "UCX_HANDLE_ERRORS": "none"}
    run = plain_mpi.run(pool, ["device empty 64", "device touch 64"], env=env)
    assert (run.returncode, complaints(run)) == (128 + signal.SIGSEGV, set()), run.stderr
    assert ("Failing at address: 0x2000" in run.stderr) == handled_by_mpi


@pytest.mark.parametrize("node", ["node1", "node2"])
@pytest.mark.parametrize("env", [{}, TCP, UCX], ids=["shared", "tcp", "ucx"])
def test_a_cuda_aware_mpi_takes_every_kind_of_memory(pool, cuda_mpi, env, node):
    on_device = cases_of(["device"], ["send", "isend", "bcast", "alltoallv", "allreduce"])
    cases = [*cases_of(["managed", "pinned"], CALLS), *on_device, f"variable send {SMALL}"]
    check_passed(cuda_mpi.run(pool, cases, node=node, env=env), cases)


def test_a_cuda_aware_mpi_takes_mpi4pys_device_memory(pool, cuda_mpi):
    run = cuda_mpi.launch(pool, python_with("mpi4py", "cuda.bindings"), PROGRAMS / "buffers.py")
    check_passed(run, ["managed", "device"])


def test_a_call_that_a_cuda_aware_mpi_does_on_the_host_is_explained(pool, cuda_mpi):
    run = cuda_mpi.run(pool, [f"device iallreduce {LARGE}"])
    check_ended(run, "MPI used a device pointer as host memory, in or after MPI_Iallreduce")
