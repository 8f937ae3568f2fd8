"""The short run. `python -m tests.random_programs` is the long one."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.random_programs.cluster import running_cluster
from tests.random_programs.trial import build, run_trial

SEED, MOVES = 1, 4


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_a_random_program_gives_the_same_result_however_it_is_disturbed(device, tmp_path_factory):
    folder = tmp_path_factory.mktemp("random")
    with ThreadPoolExecutor(1) as builder:
        program = builder.submit(build, folder)
        with running_cluster(folder, cpu=device == "cpu") as cluster:
            totals = run_trial(cluster, program.result(), SEED, MOVES)
    assert totals["moves done"] >= MOVES and totals["parks"] >= 1 and totals["steps"] > 0
    assert any(count for name, count in totals.items() if name.startswith("faults"))
