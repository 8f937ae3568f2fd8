"""Real programs, started as users of mrCUDA, rCUDA and Shadowfax start them."""

import os
import shutil
import socket
import stat
import sys
from pathlib import Path

import pytest

from gpupool.wire.ring import usage_of
from tests.sessions.runs import Run
from tests.support.pool import GPUPOOL, wait_until

MRCUDAEXEC = [sys.executable, "-m", "gpupool.older_tools.mrcudaexec"]


def tell(path, command):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(path))
        connection.sendall(command)
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile() as answer:
            return answer.read()


@pytest.mark.parametrize("unreached", [10, pytest.param(0, marks=pytest.mark.exhaustive)])
def test_each_gpu_of_a_server_file_has_its_own_threshold(pool, program, tmp_path, unreached):
    (tmp_path / "servers").write_text(f"NODE3@8308:0|{unreached}\r\nnode2.example.org@8308:0|3\r\n")
    # The first process launches more often than the second, which alone passes a threshold of its own.
    script = 'CUDA_VISIBLE_DEVICES=0 "$0" 1 9 0 && CUDA_VISIBLE_DEVICES=1 "$0" 1 "$1" 0'
    arguments = ["-f", tmp_path / "servers", "-n", 2, "--", "sh", "-c", script, program("counter"), 3]
    wrapper = pool.spawn([*MRCUDAEXEC, *arguments])
    assert (*wrapper.communicate(), wrapper.returncode) == ("ok\nok\n", "", 0)
    moves = pool.sessions(all=True)[-1]["moves"]
    assert [(m["vgpu"], m["source"], m["destination"], m["state"]) for m in moves] == [
        (1, "node2:0", "node1:0", "done")
    ]


def test_the_socket_migrates_the_program(pool, program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path("mrcuda.sock")
    with socket.socket(socket.AF_UNIX) as left_by_a_crash:
        left_by_a_crash.bind(str(path))
    command = [*MRCUDAEXEC, "-s", "node2", "--sock-path", path, "--", program("counter"), 1, 5, 1]
    wrapper = pool.spawn(command)
    assert wrapper.stdout.readline() == "checkpoint\n", wrapper.stderr.read()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    second = pool.spawn(command)
    assert "another program listens at mrcuda.sock" in second.communicate()[1]
    assert second.returncode == 125
    assert tell(path, b"leave\n").startswith("error: 'leave' is not a command")
    assert tell(path, b"migrate 1\n") == "error: there is no vGPU 1: the last is 0.\n"
    assert tell(path, b"migrate nowhere\n").startswith("error: vGPU 0 stays on node2:0: ")
    assert tell(path, b"MIGRATE 0 node3\r\n") == "ok: vGPU 0 is on node3:0\n"
    assert tell(path, b"1") == tell(path, b"migrate\n") == "ok: vGPU 0 is on node1:0\n"
    assert [move["destination"] for move in pool.sessions()[0]["moves"]] == ["node3:0", "node1:0"]

    assert (*wrapper.communicate(), wrapper.returncode) == ("ok\n", "", 0)
    assert not path.exists()


@pytest.mark.exhaustive
@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")
def test_under_mpirun_the_ranks_are_one_job_and_each_has_a_socket(pool, tmp_path):
    (tmp_path / "hint").write_text("mpi=4\npolicy=remote_only\n")
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 2]
    rank = ["--sock-path", "move", "sh", "-c", "echo started; until [ -e over ]; do sleep 0.1; done"]
    launcher = pool.spawn([*mpirun, *MRCUDAEXEC, *rank], cwd=tmp_path, env={"ASSEMBLY_HINT": "hint"})
    assert [launcher.stdout.readline() for _ in range(2)] == ["started\n"] * 2
    first, second = pool.sessions()
    assert first["job"]["id"] == second["job"]["id"]
    assert tell(tmp_path / "move.1", b"migrate") == "ok: vGPU 0 is on node1:0\n"
    assert sorted(session["vgpus"][0]["local"] for session in pool.sessions()) == [False, True]
    (tmp_path / "over").touch()
    assert launcher.wait() == 0


def test_a_run_within_a_hinted_rank_is_not_that_rank_again(pool, tmp_path):
    (tmp_path / "hint").write_text("mpi=4")
    shared = {"ASSEMBLY_HINT": str(tmp_path / "hint"), "PMI_SIZE": "2"}
    commands = ([*GPUPOOL, "run", "--timeout", "10s", "true"], ["true"])
    ranks = [pool.start("run", *each, env=shared | {"PMI_RANK": str(n)}) for n, each in enumerate(commands)]
    assert [(rank.communicate()[1], rank.returncode) for rank in ranks] == [("", 0)] * 2
    assert [bool(session["job"]) for session in pool.sessions(all=True)[-3:]] == [True, True, False]


def test_rcudas_variables_choose_the_gpus(pool):
    devices = {"RCUDA_DEVICE_COUNT": "2", "RCUDA_DEVICE_0": "node3@8308:0", "RCUDA_DEVICE_1": "localhost"}
    run = Run(pool, "sh", "-c", "echo checkpoint; read line; echo ok", node=None, env=devices)
    assert run.at_checkpoint().nodes == ["node3", "node1"]
    run.finish_well()


def calls_sent_while_the_link_stands_still(run):
    """Of those between two checkpoints, as its ring counts them."""
    descriptors = Path(f"/proc/{run.wrapper.pid}/fd").iterdir()
    ring = next(each for each in descriptors if "gpupool-ring" in os.path.realpath(each))
    _, relay = run.children()
    with ring.open("rb") as file:

        def is_waiting():
            return usage_of(file.fileno()).waited_ns < usage_of(file.fileno()).waited_ns

        before = usage_of(file.fileno()).calls
        relay.suspend()
        try:
            run.go_on()
            wait_until(is_waiting, "the program to wait for an answer")
            return usage_of(file.fileno()).calls - before
        finally:
            relay.resume()


@pytest.mark.parametrize(
    ("hint", "launches", "sent"),
    [
        ("batch_size=7", 100, 7),
        ("", 100, 101),  # with the wait that follows them
        pytest.param("batch_size=1", 100, 1, marks=pytest.mark.exhaustive),
        pytest.param("batch_size=0", 9000, 8192, marks=pytest.mark.exhaustive),
    ],
)
def test_a_hint_places_the_program_and_bounds_its_batches(pool, program, tmp_path, hint, launches, sent):
    (tmp_path / "hint").write_text(f"mpi=0\npolicy=remote_only\n{hint}\n")
    environment = {"ASSEMBLY_HINT": str(tmp_path / "hint")}
    run = Run(pool, program("counter"), 1, launches, 1, node=None, env=environment).at_checkpoint()
    assert run.nodes != ["node1"]
    assert calls_sent_while_the_link_stands_still(run) == sent
    run.finish_well()


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["copies", "threads", "callbacks", "managed"])
def test_programs_are_right_in_batches_of_one_and_through_moves(pool, program, tmp_path, name):
    (tmp_path / "hint").write_text("batch_size=1")
    Run(pool, program(name), env={"ASSEMBLY_HINT": str(tmp_path / "hint")}).finish_moved(["node3", "node2"])
