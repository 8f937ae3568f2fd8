import os
import subprocess
import sys

import pytest

from gpupool.client.ranks import launcher_rank, mark_taken

BATCH_SCRIPT = {"SLURM_JOB_ID": "7", "SLURM_PROCID": "0", "SLURM_NTASKS": "8"}
STEP = BATCH_SCRIPT | {"SLURM_STEP_ID": "0", "SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"}
OPEN_MPI = {
    "OMPI_COMM_WORLD_RANK": "3",
    "OMPI_COMM_WORLD_SIZE": "4",
    "PMIX_RANK": "3",
    "PMIX_NAMESPACE": "1256325121",
    "OMPI_MCA_orte_precondition_transports": "8f83856e8dac4673-dc9f42b9a3731fec",
}
PMI = {"PMI_RANK": "2", "PMI_SIZE": "3"}


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, None),
        (OPEN_MPI, (3, 4)),
        (STEP | OPEN_MPI, (3, 4)),
        (STEP | OPEN_MPI | {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": "1"}, None),
        (OPEN_MPI | {"OMPI_COMM_WORLD_SIZE": "many"}, None),
        (OPEN_MPI | {"OMPI_COMM_WORLD_RANK": "4"}, None),
        (OPEN_MPI | {"OMPI_COMM_WORLD_SIZE": "256"}, (3, 256)),
        (OPEN_MPI | {"OMPI_COMM_WORLD_SIZE": "257"}, None),
        (BATCH_SCRIPT, None),
        (STEP, (1, 2)),
        (STEP | {"SLURM_STEP_ID": "4294967290"}, None),
        (STEP | {"SLURM_PTY_PORT": "40001"}, None),
        (STEP | {"PMI_RANK": "1", "PMI_SIZE": "2"}, (1, 2)),
        (STEP | {"PMIX_RANK": "1", "PMIX_NAMESPACE": "slurm.pmix.7.0"}, (1, 2)),
        (PMI | {"PMIX_NAMESPACE": "apid"}, (2, 3)),
        (PMI, None),
        (STEP | PMI, None),
    ],
)
def test_rank_and_size(environment, expected):
    rank = launcher_rank(environment)
    assert (rank and (rank.number, rank.size)) == expected


def test_only_tasks_with_no_mpi_may_take_turns():
    launches = [STEP, STEP | {"PMIX_RANK": "1"}, STEP | {"PMI_RANK": "1", "PMI_SIZE": "2"}, STEP | OPEN_MPI]
    assert [launcher_rank(each).may_take_turns for each in launches] == [True, False, False, False]


def test_launches_within_one_batch_job_are_different_jobs():
    launches = [
        STEP,
        STEP | {"SLURM_STEP_ID": "1"},
        STEP | {"SLURM_RESTART_COUNT": "1"},
        STEP | OPEN_MPI,
        STEP | OPEN_MPI | {"PMIX_NAMESPACE": "99"},
        STEP | OPEN_MPI | {"OMPI_MCA_orte_precondition_transports": "1-2"},
    ]
    assert len({launcher_rank(each).job for each in launches}) == len(launches)


def test_a_nested_run_is_alone_unless_another_launcher_started_it():
    environment = dict(STEP)
    mark_taken(environment)
    assert launcher_rank(environment) is None
    assert launcher_rank(environment | OPEN_MPI).number == 3


@pytest.mark.parametrize(
    ("parent", "environment", "expected"),
    [
        ("/opt/mpich/bin/hydra_pmi_proxy", STEP | PMI, "hydra head:4000 0 2 3"),
        ("slurmstepd: [7.batch]", STEP, "None"),
    ],
)
def test_what_only_an_ancestor_tells(parent, environment, expected):
    code = "import os; from gpupool.client.ranks import launcher_rank; r = launcher_rank(os.environ); "
    code += "print(r and f'{r.job} {r.number} {r.size}')"
    command = [parent, "-c", '"$0" -c "$1"; true', sys.executable, code, "--control-port", "head:4000"]
    output = subprocess.check_output(command, executable="/bin/sh", env=os.environ | environment, text=True)
    assert output.strip() == expected
