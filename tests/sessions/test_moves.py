import signal

import pytest

from tests.sessions.runs import Run, let_the_grace_period_pass
from tests.support.cases import combinations, in_rotation, repeat
from tests.support.pool import wait_until

MIB = 1 << 20
ANCHORS = ["stored", "given", "given-before-managed", "given-after-streams", "virtual"]


def test_the_move_command_brings_a_program_home(pool, program):
    run = Run(pool, program("counter"), 64, 50, 1).at_checkpoint()
    (source,) = pool.executors()
    moved = pool.gpupool("move", run.name, "--to", "local")
    assert moved.returncode == 0, moved.stderr
    session = run.session
    assert session["vgpus"] == [{"node": "node1", "gpu": "node1:0", "local": True}]
    (move,) = session["moves"]
    assert move["state"] == "done" and move["pause_ms"] > 0 and 64 * MIB <= move["bytes"] < 65 * MIB
    wait_until(lambda: not pool.relays() and source not in pool.executors(), "the remote side to go")
    assert {gpu["node"]: gpu["state"] for gpu in pool.gpus()}["node2"] == "free"
    run.finish_well()


def test_a_program_moves_in_the_middle_of_its_launches(pool, program):
    # Only its main thread waits at the checkpoint.
    run = Run(pool, program("threads")).at_checkpoint()
    for to in ["local", "node2", "node3", "local", "node3"]:
        run.move(to)
    run.finish_well()


@pytest.mark.parametrize(("threshold", "moves"), [(1, ["done"]), (100, ["done"]), (101, []), (0, [])])
def test_the_switch_threshold_counts_launches(pool, program, threshold, moves):
    run = Run(pool, program("counter"), 4, 100, 0, options=["--switch-threshold", threshold])
    run.finish_well()
    assert [move["state"] for move in run.session["moves"]] == moves
    assert run.nodes == ["node1" if moves else "node2"]
    assert run.stderr == ""


def test_the_switch_threshold_counts_those_of_all_processes(pool, program):
    counter = f"{program('counter')} 4 10 0"
    run = Run(pool, "sh", "-c", f"{counter}; {counter}", options=["--switch-threshold", 15])
    run.finish_well()
    assert run.nodes == ["node1"]


def test_at_the_switch_threshold_a_busy_home_leaves_the_program_running(pool, program):
    owner = Run(pool, program("counter"), 4, 1, 1, node="node1", options=["--exclusive"]).at_checkpoint()
    run = Run(pool, program("counter"), 4, 10, 0, options=["--switch-threshold", 5])
    run.finish_well()
    (line,) = run.complaints
    assert line.startswith("gpupool: the program stays on node2:0")
    owner.finish_well()


def test_all_of_a_sessions_processes_move_together(pool, program):
    counter = f"{program('counter')} 8 10 1"
    run = Run(pool, "sh", "-c", f"exec 3<&0; {counter} <&3 & {counter}; wait").at_checkpoint().at_checkpoint()
    assert run.move("local").bytes >= 16 * MIB
    wait_until(lambda: not pool.relays(), "the relays to end")
    run.finish_well()
    assert run.stdout.count("ok") == 2


def test_a_session_moves_before_its_first_cuda_call(pool, program):
    run = Run(
        pool, "sh", "-c", f"echo checkpoint; read line; exec {program('counter')} 4 10 1"
    ).at_checkpoint()
    assert run.move("local").bytes == 0
    run.go_on()
    run.at_checkpoint()
    assert not pool.relays()
    run.finish_well()


@pytest.mark.parametrize(("victim", "node"), in_rotation(["executor", "relay"], ["node2", "node1"]))
def test_a_move_whose_destination_dies_leaves_the_program_where_it_was(pool, program, victim, node):
    run = Run(pool, program("counter"), 32, 10, 1, node=node).at_checkpoint()
    (source,), program_process = pool.executors(), run.children()[0]
    to = "node1" if node == "node2" else "node2"
    # A stopped program cannot agree to pause, which holds the move with both sides ready.
    program_process.suspend()
    move = run.start_move(to)
    wait_until(lambda: len(pool.relays()) == 4, "the transfer's relays")
    if victim == "executor":
        (target,) = set(pool.executors()) - {source}
    else:
        target = max(pool.relays(), key=lambda relay: (relay.create_time(), relay.pid))
    target.kill()
    program_process.resume()

    assert run.outcome(move).state == "failed"
    assert (run.session["state"], run.nodes) == ("running", [node])
    wait_until(lambda: pool.executors() == [source], "the destination to be freed")
    run.move(to)
    run.finish_well()
    assert run.stderr == ""


def test_a_destination_that_dies_without_a_goodbye_is_named_as_the_cause(pool, program):
    run = Run(pool, program("counter"), 32, 10, 1, node="node1").at_checkpoint()
    program_process = run.children()[0]
    program_process.suspend()
    move = run.start_move("node2")
    wait_until(lambda: len(pool.relays()) == 4, "the transfer's relays")
    # The first of the node's two relays is the one for calls.
    theirs = set(pool.relays()) & set(pool.agent("node2").children())
    min(theirs, key=lambda relay: (relay.create_time(), relay.pid)).kill()
    program_process.resume()
    assert run.outcome(move).reason.startswith("at the destination, ")
    run.finish_well()


@pytest.mark.parametrize(("node", "to"), [("node2", "node1"), repeat("node1", "node2")])
def test_a_move_waits_for_an_executor_that_is_slow_to_get_ready(pool, program, node, to):
    run = Run(pool, program("counter"), 32, 10, 1, node=node).at_checkpoint()
    (source,) = pool.executors()
    source.suspend()
    move = run.start_move(to)
    wait_until(lambda: len(pool.executors()) == 2, "the destination's executor")
    let_the_grace_period_pass(pool)
    source.resume()
    assert run.outcome(move).reason is None
    run.finish_well()
    assert run.nodes == [to]


def test_a_move_to_a_gpu_without_room_leaves_the_program_where_it_was(pool, program):
    run = Run(pool, program("counter"), 32, 10, 1).at_checkpoint()
    program_process = run.children()[0]
    program_process.suspend()
    move = run.start_move("local")
    wait_until(lambda: len(pool.executors()) == 2, "the destination's executor")
    # The first word of a lease's ledger is its limit.
    (ledger,) = (path for path in pool.home.rglob("*ledger*") if path.is_file() and "node1" in path.parts)
    with ledger.open("r+b") as file:
        file.write((16 * MIB).to_bytes(8, "little"))
    program_process.resume()
    assert run.outcome(move).reason == "the destination has too little free memory"
    run.finish_well()
    assert run.nodes == ["node2"]


def test_a_program_that_ends_during_a_move_leaves_nothing_behind(pool, program):
    run = Run(pool, program("counter"), 32, 10, 1).at_checkpoint()
    program_process = run.children()[0]
    program_process.suspend()
    run.start_move("local")
    wait_until(lambda: len(pool.executors()) == 2, "the destination's executor")
    program_process.kill()
    assert run.finish() == -signal.SIGKILL
    assert run.session["state"] == "finished"
    assert run.stderr == ""


@pytest.mark.parametrize(
    ("anchor", "moves"),
    combinations(ANCHORS, [1, 3], usual=[("stored", 3), *((anchor, 1) for anchor in ANCHORS[1:])]),
)
def test_addresses_of_module_variables_outlast_a_move(pool, program, anchor, moves):
    run = Run(pool, program("anchors"), anchor).at_checkpoint()
    for to in ["local", "node3", "node2"][:moves]:
        run.move(to)
    run.finish_well()


@pytest.mark.parametrize("holder", ["program", "memory", "variable", "nobody"])
def test_a_variable_that_would_lie_elsewhere_stops_a_move_if_its_address_is_held(pool, program, holder):
    run = Run(pool, program("displaced"), holder).at_checkpoint()
    expected = {
        "program": "the program holds the address of its variable target",
        "memory": "its GPU memory holds the address of its variable target",
        "variable": "its GPU memory holds the address of its variable target",
        "nobody": None,
    }[holder]
    reason = run.try_move("local").reason
    assert (reason and reason.split(",")[0]) == expected
    run.finish_well()


def test_a_program_that_uses_the_device_heap_stays(pool, program):
    run = Run(pool, program("heap")).at_checkpoint()
    assert run.try_move("local").reason == "its kernels use malloc, and the device's heap cannot move"
    run.finish_well()
