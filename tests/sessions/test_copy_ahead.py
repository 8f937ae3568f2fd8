"""What a move sends ahead of its pause, and what it leaves out."""

import sys
from pathlib import Path

import pytest

from gpupool.wire.api import MoveRequest, MoveView
from tests.programs.against_native import ROUTE
from tests.sessions.runs import Run
from tests.sessions.straddling import finish_straddled, held_move
from tests.support.pool import wait_until

MIB = 1 << 20
EXPECTED = Path(__file__).parent / "expected"
ALLOCATOR = Path(__file__).parent.parent / "programs" / "python" / "caching_allocator.py"


def sent_so_far(pool, move, phase):
    def reported():
        view = pool.api.get(f"moves/{move.id}", MoveView)
        return view if view.phase == phase else None

    return wait_until(reported, f"the phase {phase} to be reported").bytes


def test_the_pause_sends_only_what_has_changed_and_no_zeros(pool, program, holds):
    run = Run(pool, program("rewritten")).at_checkpoint()
    move = held_move(run, "local", holds / "copying")
    run.go_on()
    run.at_checkpoint()
    (holds / "paused").touch()
    (holds / "copying").unlink()
    ahead = sent_so_far(pool, move, "paused")
    (holds / "paused").unlink()
    # Half of its 16 MiB are zeros. It has since cleared one more, changed one, and replaced a block of two.
    assert 10 * MIB <= ahead < 10.1 * MIB
    assert 3 * MIB <= run.outcome(move).bytes - ahead < 3.1 * MIB
    run.finish_well()


@pytest.mark.parametrize("name", ["driver", "virtual_memory", "pools", "managed"])
def test_objects_may_come_and_go_while_a_move_copies_ahead(pool, program, holds, name):
    run = Run(pool, program(name))
    assert finish_straddled(run, holds / "copying", ROUTE) > 0
    if (expected := EXPECTED / f"{name}.txt").exists():
        assert run.stdout == expected.read_text()


def test_a_pause_waits_for_work_in_a_destroyed_stream_and_lets_the_host_reach_it(pool, program):
    run = Run(pool, program("outlived_stream")).at_checkpoint()
    park = run.start_park()
    wait_until(lambda: (pool.api.get(f"moves/{park.id}", MoveView).pause_ms or 0) > 100, "the pause")
    run.go_on()
    assert run.outcome(park).reason is None
    run.finish_well()


@pytest.mark.parametrize(
    ("manner", "copy_all", "free_block"),
    [
        ("plain", False, "skipped"),
        ("idle", False, "skipped"),
        ("plain", True, "kept"),
        ("switched-off", False, "kept"),
        ("late", False, "kept"),
        ("called-meanwhile", False, "kept"),
        ("never-synchronised", False, "kept"),
    ],
)
def test_only_blocks_that_are_surely_free_are_skipped(pool, manner, copy_all, free_block):
    setting = f"GPUPOOL_COPY_ALL={manner == 'switched-off':d}"
    run = Run(pool, "env", setting, sys.executable, ALLOCATOR, manner).at_checkpoint()
    move = pool.api.post(f"sessions/{run.name}/moves", MoveRequest("local", copy_all=copy_all), MoveView)
    assert run.outcome(move).reason is None
    run.finish_well()
    assert run.stdout.splitlines()[1:-1] == [
        "in use: kept",
        f"free: {free_block}",
        "awaiting a stream: kept",
        "free in a graph's pool: kept",
    ]
