"""examples/scatter_gather, with its workers' vGPUs on the move."""

import os
import re
import shutil

import pytest

from benchmarks.scatter_gather import EXAMPLE, OPEN_MPI, ROUTE
from gpupool.wire.api import MoveRequest, MoveView
from tests.programs.interpreters import python_with
from tests.support.pool import GPUPOOL, wait_until
from tools.toolkit import toolkit_root

AS_PTX = {"NVCC_APPEND_FLAGS": "--ptx -o kernel.cubin"}


@pytest.fixture
def start(pool, device):
    if not shutil.which("mpirun"):
        pytest.skip("needs Open MPI")
    python = python_with("pycuda", "mpi4py")
    settings = OPEN_MPI | (AS_PTX if device == "cpu" else {}) | {"PYCUDA_DISABLE_CACHE": "1"}
    path = f"PATH={toolkit_root() / 'bin'}:{os.environ['PATH']}"

    def started(*options, example=EXAMPLE, **streams):
        rank = [*GPUPOOL, "run", "--node", "node1", "--", "env", path, python, example, *options]
        return pool.spawn(["mpirun", "-n", 3, *rank], env=settings, **streams)

    return started


def test_it_counts_its_messages_and_bytes(start):
    job = start("--messages", 50, "--values", 3000)
    printed, errors = job.communicate(timeout=150)
    assert job.returncode == 0, errors
    assert re.search(r"^messages +50 in .* every answer right$", printed, re.MULTILINE)
    for total in re.search(r"([\d,]+) sent, ([\d,]+) received", printed).groups():
        assert 12_000 < int(total.replace(",", "")) / 50 < 12_500


def test_its_answers_stay_right_through_moves(pool, start, tmp_path):
    printed = tmp_path / "printed"
    with printed.open("w") as file:
        job = start("--messages", 10**7, "--progress", 20, stdout=file)

    def wait_for_more_answers():
        wanted = printed.read_text().count("answered") + 20
        wait_until(lambda: job.poll() or printed.read_text().count("answered") > wanted, timeout=90)
        assert job.poll() is None, job.stderr.read()

    wait_for_more_answers()
    workers = [each["id"] for each in pool.sessions() if each["job"]["rank"]]
    assert len(workers) == 2
    for node in ROUTE:
        for worker in workers:
            move = pool.api.post(f"sessions/{worker}/moves", MoveRequest(node), MoveView).id
            wait_until(lambda move=move: pool.api.get(f"moves/{move}", MoveView).state == "done", timeout=60)
        wait_for_more_answers()


def test_a_wrong_answer_ends_every_rank(start, tmp_path):
    shutil.copytree(EXAMPLE.parent, tmp_path, dirs_exist_ok=True)
    kernel = tmp_path / "accumulate.cu"
    kernel.write_text(kernel.read_text().replace("sums[i] +=", "sums[i] ="))
    job = start("--messages", 50, example=tmp_path / EXAMPLE.name)
    printed, errors = job.communicate(timeout=150)
    assert job.returncode and "gave a wrong answer to task" in errors
    assert "every answer right" not in printed
