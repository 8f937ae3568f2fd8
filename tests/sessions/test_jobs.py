"""Jobs under a real mpirun."""

import shutil

import pytest

from gpupool.wire.api import Placement, SessionEnd, SessionRequest
from gpupool.wire.nodes import PROTOCOL
from tests.support.pool import GPUPOOL, wait_until

pytestmark = pytest.mark.skipif(not shutil.which("mpirun.openmpi"), reason="needs Open MPI")


def mpirun(pool, ranks, *command):
    launcher = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    return pool.spawn([*launcher, "-n", ranks, *command])


def test_four_ranks_wait_as_one_start_together_and_compute(pool, program):
    hold = SessionRequest(name="hold", command=[], protocol=PROTOCOL, gpus=3, allocate=True, detach=True)
    holder = pool.api.post("sessions", hold, Placement)
    job = mpirun(pool, 4, *GPUPOOL, "run", "--", program("counter"), 1, 3, 0)
    first_words = job.stderr.readline()
    wait_until(lambda: len(pool.sessions()) == 5, "all ranks to arrive", timeout=120)
    (job_id,) = {session["job"]["id"] for session in pool.sessions() if session["job"]}
    assert first_words.startswith(f"gpupool: job {job_id} is queued, 1 of 1: ")
    (row,) = pool.gpupool("queue").stdout.splitlines()[1:]
    assert row.split()[:7] == ["1", job_id, "counter", "(4", "ranks)", "admin", "4"]

    pool.api.tell(f"sessions/{holder.id}/end", SessionEnd("finished", 0))
    _, complaints = job.communicate(timeout=120)
    assert job.returncode == 0, complaints
    assert complaints.count("gpupool: starting, after") == 1
    ranks = [each for each in pool.sessions(all=True) if each["job"] and each["job"]["id"] == job_id]
    assert [each["exit_code"] for each in ranks] == [0] * 4
    rows = [row.split() for row in pool.gpupool("show", job_id).stdout.splitlines()[-4:]]
    assert [row[-4:] for row in rows] == [[job_id, str(rank), "of", "4"] for rank in range(4)]


def test_killing_the_job_ends_every_rank(pool):
    # Each rank's shell hides the failure, or mpirun itself would end the other.
    script = ["sh", "-c", '"$@"; echo ended with $?', "sh"]
    job = mpirun(pool, 2, *script, *GPUPOOL, "run", "--no-wait", "--", "sh", "-c", "echo up; exec sleep 600")
    assert [job.stdout.readline() for _ in range(2)] == ["up\n"] * 2
    job_id = pool.sessions()[0]["job"]["id"]
    assert pool.gpupool("kill", job_id).stdout == f"Killed job {job_id} (sh).\n"
    assert not pool.sessions()
    assert job.communicate(timeout=60)[0] == "ended with 143\n" * 2


@pytest.mark.exhaustive
def test_a_timeout_names_the_ranks_that_have_come(pool):
    script = ["sh", "-c", '[ $OMPI_COMM_WORLD_RANK = 2 ] || "$@"; true', "sh"]
    job = mpirun(pool, 3, *script, *GPUPOOL, "run", "--timeout", "15s", "--", "echo", "ran")
    output, complaints = job.communicate(timeout=120)
    assert output == ""
    assert complaints.count("is queued") == 1
    assert complaints.count("no GPU came free in 15 s: 2 of 3 ranks have arrived") == 2


@pytest.mark.exhaustive
def test_a_run_within_a_rank_is_alone_and_each_step_is_a_job(pool):
    before = len(pool.sessions(all=True))
    step = ["sh", "-c", '"$@" && "$@"', "sh"]
    job = mpirun(pool, 2, *step, *GPUPOOL, "run", "--name", "outer", "--", *GPUPOOL, "run", "--", "true")
    assert (job.communicate(timeout=240)[0], job.returncode) == ("", 0)
    sessions = pool.sessions(all=True)[before:]
    assert [each["job"] for each in sessions if each["name"] == "true"] == [None] * 4
    jobs = [each["job"]["id"] for each in sessions if each["name"] == "outer"]
    assert sorted(map(jobs.count, set(jobs))) == [2, 2]
