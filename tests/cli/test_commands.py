"""The commands that use a running pool."""

import json
import signal

import pytest

from gpupool import native
from gpupool.cli.output import printable
from gpupool.wire.api import MoveOrder, MoveResult, Placement, SessionEnd, SessionRequest
from gpupool.wire.nodes import PROTOCOL
from tests.cli.checks import complaint
from tests.support.pool import wait_until


def test_gpus(pool):
    listed = json.loads(pool.gpupool("gpus", "--json").stdout)
    assert [(gpu["id"], gpu["node"]) for gpu in listed] == [("node1:0", "node1"), ("node2:0", "node2")]
    assert listed[0].keys() >= {"name", "memory_total", "memory_used", "state"}
    heading, first, _ = pool.gpupool("gpus").stdout.splitlines()
    assert heading.split()[:3] == ["GPU", "NAME", "STATE"]
    assert first.startswith("node1:0  gpupool CPU device")


def test_options_after_the_program_are_its_own(pool):
    result = pool.gpupool(
        "run", "--memory", "64M", "sh", "-c", 'echo "$@"; exit 3', "-", "--help", "--", "--node"
    )
    assert (result.returncode, result.stdout, result.stderr) == (3, "--help -- --node\n", "")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGSEGV, signal.SIGKILL])
def test_run_dies_as_the_program_did(pool, number, tmp_path):
    assert pool.gpupool("run", "--", "sh", "-c", f"kill -{number} $$", cwd=tmp_path).returncode == -number


def test_ps_shows_names_as_they_are_and_ended_sessions_when_asked(pool):
    name = "[red]job"
    assert pool.gpupool("run", "--name", name, "--node", "node2", "--", "false").returncode == 1
    assert name not in pool.gpupool("ps").stdout
    (row,) = (row for row in pool.gpupool("ps", "--all").stdout.splitlines() if name in row)
    assert "finished (exit 1)" in row
    (session,) = (s for s in json.loads(pool.gpupool("ps", "--all", "--json").stdout) if s["name"] == name)
    assert (session["state"], session["exit_code"], session["moves"]) == ("finished", 1, [])


def test_move_waits_and_tells_the_outcome(pool):
    heat = [native.DEMO_PROGRAM, "--size", 32, "--rounds", 2, "--paced"]
    program = pool.start("run", "--node", "node2", "--name", "a job", "--", *heat)
    print(file=program.stdin, flush=True)
    assert program.stdout.readline().startswith("step 10 of 20"), program.stderr.read()

    assert "nowhere" in complaint(pool.gpupool("move", "a job", "--to", "nowhere"))
    moved = pool.gpupool("move", "a job", "--to", "local")
    assert moved.returncode == 0, moved.stderr
    assert moved.stdout.startswith("Moved from node2:0 to node1:0: ")
    assert "node1:0 (local)" in pool.gpupool("ps").stdout
    assert "Correct" in program.communicate()[0]
    wait_until(lambda: not pool.executors(), "the executors to end")


def test_a_failed_move_gives_its_reason(pool):
    request = SessionRequest("stuck", ["stuck"], PROTOCOL, node="node2")
    session = pool.api.post("sessions", request, Placement).id
    move = pool.start("move", session, "--to", "node1")
    (order,) = wait_until(lambda: pool.api.post(f"sessions/{session}/orders", {}, list[MoveOrder], 60))
    pool.api.tell(f"moves/{order.id}/result", MoveResult("failed", reason="it holds an IPC handle"))
    assert move.communicate() == (
        "",
        "gpupool: the move from node2:0 to node1:0 failed: it holds an IPC handle\n",
    )
    assert move.returncode == 1
    pool.api.tell(f"sessions/{session}/end", SessionEnd("finished", 0))


def test_moving_no_such_session(pool):
    assert "ghost" in complaint(pool.gpupool("move", "ghost", "--to", "local"))


def test_control_characters_never_reach_the_terminal():
    assert printable("a\x1b[2J\x9b\n\u202eé b") == r"a\x1b[2J\x9b\n\u202eé b"


def test_stats_are_asked_for_in_the_programs_environment(pool):
    show = ("--", "sh", "-c", 'echo "${GPUPOOL_STATS-unset}"')
    assert pool.gpupool("run", "--stats", *show).stdout == "1\n"
    assert pool.gpupool("run", *show).stdout == "unset\n"
