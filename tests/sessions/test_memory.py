"""Mirrored memory, pools and virtual memory, beyond what runs three ways."""

import pytest

from tests.sessions.runs import Run
from tests.sessions.test_programs import run_natively
from tests.support.cases import repeat


@pytest.mark.parametrize("name", ["managed", repeat("mapped"), "host_pointers"])
def test_mirrors_are_right_where_linux_does_not_track_writes(pool, program, name):
    Run(pool, "env", "GPUPOOL_TRACK_WRITES=0", program(name)).finish_moved(["local", "node2"])


def test_each_kind_of_memory_counts_against_the_limit_wherever_it_moves(pool, program):
    Run(pool, program("memory_limit"), options=["--memory", "64M"]).finish_moved(["local", "node2"])


def test_a_stream_reuses_what_it_has_freed_behind_a_host_function(pool, program):
    Run(pool, program("held_frees"), options=["--memory", "64M"]).finish_well()


def test_graphs_events_and_copies_order_gpus_on_two_nodes_while_one_moves(pool, program):
    run = Run(pool, program("ordered_by_two"), node=None, options=["--gpus", 2]).at_checkpoint()
    home, second = run.nodes
    (third,) = {"node1", "node2", "node3"} - {home, second}
    run.move(third)
    assert run.pass_checkpoint().nodes == [third, second]
    run.move("local", vgpu=1)
    assert run.nodes == [third, home]
    run.finish_well()


def test_two_gpus_share_managed_and_mapped_memory(pool, program):
    run = Run(pool, program("shared_by_two"), node=None, options=["--gpus", 2])
    for to, vgpu in [("local", 1), ("node3", 0), ("node2", 1), ("local", 0)]:
        run.at_checkpoint().move(to, vgpu)
        run.go_on()
    run.finish_well()


@pytest.mark.parametrize("anchor", ["pinned", "pinned-stored", "pinned-in-table"])
def test_pinned_memory_that_kernels_reach_follows_them_to_another_node(pool, program, anchor):
    run = Run(pool, program("anchors"), anchor, node="node1").at_checkpoint()
    run.move("node2")
    run.finish_well()


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_threads_take_turns_at_pinning_memory(pool, device, program):
    Run(pool, program("pinning"), node="node1").finish_well()


def test_the_programs_handler_gets_the_faults_of_a_copy(pool, device, program):
    Run(pool, program("closed_pages")).finish_well()
    if device == "gpu":
        assert run_natively(program("closed_pages")).stdout == "ok\n"
