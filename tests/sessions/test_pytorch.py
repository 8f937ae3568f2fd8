"""Stock PyTorch through a pool. A native run is the judge."""

import re
import warnings
from functools import partial
from pathlib import Path

import pytest

from gpupool import native
from tests.programs.against_native import ROUTE, check_against_native, problems, run_natively
from tests.programs.interpreters import python_command
from tests.sessions.runs import Run

pytestmark = [pytest.mark.gpu, pytest.mark.parametrize("device", ["gpu"], indirect=True)]

PROGRAMS = Path(__file__).parent.parent / "programs" / "python" / "pytorch"
# The slowest come first.
NAMES = [
    "compiled",
    "two_ranks",
    "layers",
    "algebra",
    "eager",
    "notebook_kernel",
    "cuda_graphs",
    "triton_kernels",
    "expandable_segments",
]
MODULES = {"notebook_kernel": ["ipykernel", "jupyter_client"]}
TORCHRUN = "-m torch.distributed.run --nproc-per-node=2 --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0"
LAUNCHERS = {"two_ranks": [*TORCHRUN.split(), "--local-addr=127.0.0.1"]}


@pytest.fixture
def command(tmp_path_factory):
    def make(name, *arguments):
        words = *LAUNCHERS.get(name, ()), PROGRAMS / f"{name}.py", *arguments
        return python_command(tmp_path_factory, ["torch", *MODULES.get(name, ())], *words)

    return make


@pytest.mark.parametrize(
    ("name", "way"), [*((name, way) for way in ("moved", "remote") for name in NAMES), ("eager", "local")]
)
def test_a_program_gives_its_native_results(pool, tmp_path_factory, command, name, way):
    check_against_native(pool, tmp_path_factory, f"pytorch-{name}", partial(command, name), way)


def test_training_that_is_moved_as_it_runs_gives_the_loss_of_an_unmoved_run(pool, command):
    run = Run(pool, *command("long_training")).at_checkpoint()
    # So it would run the same on a machine with no driver.
    mapped = [Path(each.path) for each in run.children()[0].memory_maps()]
    assert [path for path in mapped if path.name.startswith(("libcuda.", "nvidia"))] == [native.DRIVER_SHIM]
    failures = [move.reason for move in map(run.try_move, ROUTE) if move.state != "done"]
    assert run.finish() == 0, (failures, run.stderr)
    steps = re.search(r"steps: (\d+)", run.stdout)[1]
    found = failures + problems(run, run_natively(command("long_training", steps)))
    assert not found, "\n".join(found)


def test_the_memory_limit_is_shown_and_running_out_raises_the_usual_error(pool, command):
    run = Run(pool, *command("out_of_memory"), options=["--memory", "2G"])
    run.finish_well()
    assert run.stdout.splitlines() == [
        f"total: {2 << 30} {2 << 30}",
        "a piece is counted: True",
        "out of memory past half: True",
        "ok",
    ]


def test_nccl_is_refused_in_one_line_with_the_ways_out(pool, command):
    run = Run(pool, *command("with_nccl"))
    assert (run.finish(), run.stdout) == (1, "sum: 4.0\n"), run.stderr
    assert len(run.complaints) == 1, run.stderr
    assert all(word in run.complaints[0] for word in ("NCCL", "gloo", "--direct")), run.stderr


def test_the_profiler_records_the_hosts_events(pool, command):
    run = Run(pool, *command("profiled"))
    run.finish_well()
    warnings.warn(f"torch.profiler: {run.stdout.splitlines()[-2]}; stderr: {run.stderr!r}", stacklevel=1)
