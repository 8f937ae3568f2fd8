"""The commands that move, park, resume and drain, with the test in the place of the sessions' wrappers."""

import json
import os
import pty
import select
import signal

import pytest

from gpupool.cli import evacuation
from gpupool.cli.move_display import MoveDisplay
from gpupool.wire import api
from tests.control.live.harness import GIB, eventually
from tests.support.pool import Home


@pytest.fixture
def user(server, tmp_path):
    with Home(tmp_path) as home:
        (tmp_path / "login.json").write_text(json.dumps({"url": server.url, "token": server.api.token}))
        yield home


@pytest.fixture
def new_node(server, new_agent, request):
    """With a model of this test's own, so that no earlier test's node is a destination."""
    return lambda: new_agent(server, name=request.node.name)


def report(server, order, *progress):
    return server.api.post(f"moves/{order.id}/progress", api.MoveProgress(*progress), api.MoveView)


def finish(server, order, state="done", **figures):
    server.api.tell(f"moves/{order.id}/result", api.MoveResult(state, **figures))


def outcome(command):
    stdout, stderr = command.communicate(timeout=30)
    return command.returncode, stdout, stderr


def test_a_move_on_a_terminal_shows_a_bar_and_ctrl_c_cancels_it(server, new_node, user):
    away, home = new_node(), new_node()
    session = server.run(node=away.name).id
    screen, terminal = pty.openpty()
    options = ("--to", home.name, "--max-pause", "0.5 S", "--copy-all")
    move = user.start("move", session, *options, stdout=terminal, env={"TERM": "xterm", "COLUMNS": "120"})
    order = server.next_order(session)
    assert (order.max_pause_ms, order.copy_all) == (500, True)
    report(server, order, "copying", GIB, 4 * GIB, 2 * GIB, 40)
    shown = b""
    while b"1 GiB of 4 GiB, 2 GiB/s" not in shown:
        assert select.select([screen], [], [], 20)[0], shown
        shown += os.read(screen, 65536)
    assert b"the pause is estimated at 40 ms" in shown
    assert b"copying" in shown

    move.send_signal(signal.SIGINT)
    eventually(lambda: report(server, order, "copying").cancel_requested)
    finish(server, order, "failed", reason="it was cancelled")
    failure = f"gpupool: the move from {away.name}:0 to {home.name}:0 failed: it was cancelled\n"
    assert outcome(move) == (130, None, failure)
    os.close(screen)
    os.close(terminal)


def test_a_cancel_that_comes_too_late_says_so(server, new_node, user):
    away, home = new_node(), new_node()
    session = server.run(node=away.name).id
    move = user.start("move", session, "--to", home.name)
    order = server.next_order(session)
    report(server, order, "copying", GIB, 4 * GIB, None, 1500)
    assert f"moving (to {home.name}:0: copying 25%)" in user.gpupool("ps").stdout
    cancel = user.start("cancel", session)
    eventually(lambda: report(server, order, "paused").cancel_requested)
    finish(server, order, pause_ms=42, bytes=GIB, estimated_pause_ms=1500)
    moved = f"Moved from {away.name}:0 to {home.name}:0: 1 GiB sent, paused for 42 ms.\n"
    assert outcome(move) == (0, moved, "vGPU 0: the pause is estimated at 1.50 s.\n")
    assert outcome(cancel) == (1, "", f"gpupool: it was too late to cancel. {moved}")


def test_park_and_a_resume_that_queues(server, new_node, user):
    node = new_node()
    session = server.run("notebook", node=node.name).id
    park = user.start("park", "notebook")
    finish(server, server.next_order(session), bytes=GIB)
    assert outcome(park) == (0, f"Parked vGPU 0, freeing its place on {node.name}:0: 1 GiB written.\n", "")

    blocker = server.run(node=node.name, exclusive=True).id
    server.api.tell(f"sessions/{session}/resume", api.ResumeRequest())
    assert outcome(user.start("cancel", "notebook")) == (0, "Cancelled the resume of vGPU 0.\n", "")
    resume = user.start("resume", "notebook")
    why = f"{node.name}:0 is leased exclusively"
    assert resume.stderr.readline() == f"vGPU 0 is queued: {why}.\n"
    [row] = (line for line in user.gpupool("ps").stdout.splitlines() if session in line)
    assert " ".join(row.split()).endswith(f"parked (queued: {why}) {node.name}:0 (parked) 0")
    server.api.tell(f"sessions/{blocker}/end", api.SessionEnd("finished", 0))
    finish(server, server.next_order(session), bytes=GIB)
    assert outcome(resume) == (0, f"Resumed vGPU 0 on {node.name}:0: 1 GiB read.\n", "")


def test_a_drain_moves_or_parks_and_names_what_stays(server, new_node, user):
    node, spare = new_node(), new_node()
    moves, parks, stays = (server.run(name, node=node.name).id for name in ("moves", "parks", "stays"))
    direct = server.run("direct", direct=True, local_proof=node.local_proof).id
    drain = user.start("drain", node.name, "--copy-all")
    finish(server, server.next_order(moves))
    for session, park in ((parks, "done"), (stays, "failed")):
        finish(server, server.next_order(session), "failed", reason="no memory")
        order = server.next_order(session)
        assert (order.kind, order.copy_all) == ("park", True)
        finish(server, order, park, reason="the disk is full")
    status, stdout, stderr = outcome(drain)
    gpu = f"{node.name}:0"
    assert stdout.splitlines() == [
        f"moves ({moves}, admin), vGPU 0: moved from {gpu} to {spare.name}:0.",
        f"parks ({parks}, admin), vGPU 0: parked from {gpu} (no memory).",
        f"stays ({stays}, admin), vGPU 0: could not leave {gpu} "
        "(it could not move: no memory; it could not park: the disk is full).",
        f"direct ({direct}, admin), vGPU 0: could not leave {gpu} "
        "(it runs with --direct, and holds the GPU until it ends).",
    ]
    assert (status, "is not empty" in stderr) == (1, True)

    server.api.tell(f"sessions/{direct}/end", api.SessionEnd("finished", 0))
    server.api.tell(f"gpus/{spare.name}/drain", None)
    node.driver_released = True
    again = user.start("drain", node.name, "--json")
    finish(server, server.next_order(stays))
    status, stdout, _ = outcome(again)
    result = json.loads(stdout)
    assert (status, result["empty"], result["driver_released"]) == (0, True, True)
    assert [(each["name"], each["outcome"], each["reason"]) for each in result["vgpus"]] == [
        ("stays", "parked", f"{spare.name}:0 is drained")
    ]


def test_a_drain_gives_up_on_a_move_that_has_stalled(server, new_node, monkeypatch):
    monkeypatch.setattr(evacuation, "STALLED_SECONDS", 0.2)
    node = new_node()
    session = server.run(node=node.name).id
    server.api.tell(f"sessions/{session}/park", api.ParkRequest())
    server.next_order(session)
    [left] = evacuation.Evacuation(server.api, {f"{node.name}:0"}, False, MoveDisplay(silent=True)).run()
    assert (left.outcome, left.reason) == ("stayed", "`gpupool run` has reported no progress for 0.2 s")
