"""A parked program costs no GPU, and comes back with all that it had."""

import signal
import sys
from itertools import cycle

import pytest

from gpupool.errors import PoolError
from tests.sessions.holds import Holds
from tests.sessions.runs import Run, let_the_grace_period_pass
from tests.sessions.test_programs import EXPECTED, PROGRAMS
from tests.support.pool import wait_until

MIB = 1 << 20
RICH_PROGRAMS = ["textures", "graphs_captured"]  # test_silent_clients.py parks managed and mapped memory


def parked_files(pool):
    return list(pool.home.rglob("*.parked"))


def kinds_done(run):
    return [move["kind"] for move in run.session["moves"] if move["state"] == "done"]


def await_no_gpu_in_use(pool):
    wait_until(lambda: not pool.executors() and not pool.relays(), "its processes to end")
    wait_until(lambda: all(gpu["state"] == "free" for gpu in pool.gpus()), "the GPUs to be free")


@pytest.fixture(autouse=True)
def _no_file_is_left(pool):
    yield
    pool.end_commands()
    wait_until(lambda: not parked_files(pool), "the parked state to be deleted")


@pytest.mark.parametrize(("node", "to"), [("node2", "node3"), ("node1", "node1")])
def test_parking_frees_the_gpu_until_a_command_or_a_call_brings_it_back(pool, program, node, to):
    run = Run(pool, program("counter"), 8, 10, 2, node=node).at_checkpoint()
    parked = pool.gpupool("park", run.name)
    assert parked.stdout.startswith(f"Parked vGPU 0, freeing its place on {node}:0: 8"), parked.stderr
    await_no_gpu_in_use(pool)
    (file,) = parked_files(pool)
    assert run.session["state"] == "parked" and 8 * MIB < file.stat().st_size < 9 * MIB

    resumed = pool.gpupool("resume", run.name, "--to", to)
    assert resumed.stdout.startswith(f"Resumed vGPU 0 on {to}:0"), resumed.stderr
    assert (run.session["state"], run.nodes) == ("running", [to])
    wait_until(lambda: not parked_files(pool), "its file to be deleted")

    run.pass_checkpoint().park()
    run.finish_well()
    assert (kinds_done(run), run.nodes) == (["park", "resume"] * 2, ["node1"])


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if name in RICH_PROGRAMS else pytest.mark.exhaustive) for name in PROGRAMS],
)
def test_a_program_that_is_parked_at_each_checkpoint_gives_its_results(pool, program, name):
    run, route = Run(pool, program(name)), cycle(["local", "node3"])
    while run.reach_checkpoint():
        run.park()
        try:
            run.resume(next(route))
        except PoolError as refusal:  # its other threads are at work, and have brought it back
            assert "is not parked" in str(refusal)
        run.go_on()
    run.finish_well()
    if (expected := EXPECTED / f"{name}.txt").exists():
        assert run.stdout == expected.read_text()


@pytest.mark.parametrize("anchor", ["stored", pytest.param("given", marks=pytest.mark.exhaustive)])
def test_addresses_of_module_variables_outlast_a_park(pool, program, anchor):
    run = Run(pool, program("anchors"), anchor).at_checkpoint()
    run.park()
    run.finish_well()


@pytest.mark.parametrize("holder", ["program", pytest.param("memory", marks=pytest.mark.exhaustive)])
def test_a_program_that_could_not_be_resumed_is_not_parked(pool, program, holder):
    run = Run(pool, program("displaced"), holder, node="node1").at_checkpoint()
    (executor,) = pool.executors()
    reason = run.outcome(run.start_park()).reason
    assert reason.startswith("it could not be resumed") and "the address of its variable target" in reason
    wait_until(lambda: pool.executors() == [executor] and not parked_files(pool), "the attempt to be undone")
    run.finish_well()


def test_processes_are_parked_together_and_may_end_or_start_meanwhile(pool, program):
    counter = f"{program('counter')} 4 10 1"
    run = Run(pool, "sh", "-c", f"exec 3<&0; {counter} <&3 & {counter} <&3 & {counter} <&3 & wait")
    run.at_checkpoint().at_checkpoint().at_checkpoint()
    assert run.park().bytes >= 12 * MIB and len(parked_files(pool)) == 3
    first, *_ = run.children()[0].children()
    environment = first.environ()
    first.kill()
    await_no_gpu_in_use(pool)
    assert run.session["state"] == "parked"

    late = pool.spawn([program("counter"), 4, 10, 0], env=environment)
    assert late.communicate()[0] == "ok\n"
    wait_until(lambda: len(pool.executors()) == 2 and not parked_files(pool), "the other two to be back")
    run.finish_well()
    assert run.stdout.count("ok") == 2


def test_a_program_that_ends_while_it_is_parked_leaves_no_file(pool, program):
    run = Run(pool, program("counter"), 4, 1, 1, node="node1").at_checkpoint()
    run.park()
    run.children()[0].terminate()
    assert (run.finish(), run.session["state"], run.stderr) == (-signal.SIGTERM, "finished", "")


def test_two_vgpus_are_parked_and_each_comes_back_when_it_is_called(pool, program):
    run = Run(pool, program("two_gpus"), node=None, options=["--gpus", 2]).at_checkpoint()
    parked = pool.gpupool("park", run.name)
    assert (parked.returncode, parked.stdout.count("Parked")) == (0, 2), parked.stderr
    await_no_gpu_in_use(pool)
    run.pass_checkpoint().finish_well()
    assert kinds_done(run)[:3] == ["park", "park", "resume"]


def test_a_move_that_waits_for_another_keeps_its_lease_and_can_be_cancelled(pool, program, tmp_path):
    points = Holds(tmp_path)
    run = Run(pool, program("two_gpus"), node=None, options=["--gpus", 2], env=points.env).at_checkpoint()
    with points.at("preparing") as hold:
        first = run.start_park(vgpu=0)
        hold.wait()
        unwanted = run.start_move("local", vgpu=1)
        wait_until(lambda: run.latest(unwanted).state == "running", "it to be taken up")
        run.cancel(unwanted)
        assert run.outcome(unwanted).reason == "it was cancelled"
        second = run.start_move("local", vgpu=1)
        let_the_grace_period_pass(pool)
    assert [run.outcome(move).reason for move in (first, second)] == [None, None]
    run.finish_well()


def test_a_resume_queues_until_a_gpu_is_free(pool, program):
    run = Run(pool, program("counter"), 4, 10, 1, node="node1").at_checkpoint()
    run.park()
    options = ["--gpus", 3, "--exclusive"]
    owner = Run(pool, "sh", "-c", "echo checkpoint; read line; echo ok", node=None, options=options)
    owner.at_checkpoint()
    run.go_on()
    (line,) = wait_until(lambda: run.complaints, "it to say why it waits")
    assert line.startswith("gpupool: the program is parked, and waits for a GPU: node1:0")
    assert (run.session["state"], run.session["moves"][-1]["phase"]) == ("parked", "queued")
    owner.finish_well()
    run.finish_well()


def test_monitors_in_a_parked_session_answer_and_leave_it_parked(pool, program):
    run = Run(pool, program("counter"), 4, 1, 1).at_checkpoint()
    environment = run.children()[0].environ()
    run.park()
    table = pool.spawn(["sh", "-c", "nvidia-smi"], env=environment)
    assert "No running processes found" in table.communicate()[0] and table.returncode == 0
    script = "from pynvml import *; nvmlInit(); card = nvmlDeviceGetHandleByIndex(0); "
    script += "print(nvmlDeviceGetMemoryInfo(card).total > 0, nvmlDeviceGetComputeRunningProcesses(card))"
    monitor = pool.spawn([sys.executable, "-c", script], env=environment)
    assert monitor.communicate() == ("True []\n", "")
    assert run.session["state"] == "parked"
    run.finish_well()
