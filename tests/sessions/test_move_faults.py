"""Whatever goes wrong in whichever phase of a move, the program carries on, and nothing is left behind."""

import signal
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import product

import pytest

from gpupool.errors import PoolError
from gpupool.wire.api import MoveView
from tests.sessions.holds import Hold, HoldInTheBytes, Holds
from tests.sessions.machines import Machine, Machines, limit_memory, running_machines
from tests.sessions.runs import Run
from tests.support.pool import wait_until

MIB = 1 << 20
# A transfer bears a silent link for this long, which is well past the time that a relay takes to notice.
GRACE_SECONDS = 15
NO_ROOM = [
    "the destination has too little free memory",
    "the destination has no room for its managed or mapped memory",
]
BEFORE_THE_PAUSE = ["preparing", "first-bytes", "copying"]
POINTS = [*BEFORE_THE_PAUSE, "paused", "last-bytes", "committing"]
BYTES_AFTER = {"first-bytes": "preparing", "last-bytes": "paused"}
ROUTES = {"away": ("node1", "node2"), "home": ("node2", "node1")}


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    options = {"node1": ["--grace", GRACE_SECONDS], "node2": ["--grace", GRACE_SECONDS]}
    with running_machines(tmp_path_factory.mktemp("faults"), options, behind_network="node2") as machines:
        yield machines


@pytest.fixture(scope="module")
def points(tmp_path_factory):
    return Holds(tmp_path_factory.mktemp("holds"))


@pytest.fixture(scope="module")
def busy_on(machines, points, program):
    """One program goes through fault after fault, for as long as it lives."""
    runs = []

    def busy_on(node):
        if not runs or runs[-1].wrapper.poll() is not None:
            runs.append(Run(machines.client, program("busy"), node=node, env=points.env).at_checkpoint())
        if runs[-1].nodes != [node]:
            runs[-1].move(node)
        machines.check_only_one_runs(node)
        return runs[-1]

    yield busy_on
    if runs[-1].wrapper.poll() is None:
        runs[-1].finish_well()
    machines.check_nothing_is_left()


@dataclass
class HeldMove:
    machines: Machines
    run: Run
    move: MoveView
    destination: Machine
    point: str
    hold: Hold | HoldInTheBytes

    def outcome(self):
        self.hold.release()
        return self.run.outcome(self.move)


@contextmanager
def held_move(machines, points, run, to, point, **wishes):
    with ExitStack() as stack:
        hold = stack.enter_context(points.at(BYTES_AFTER.get(point, point)))
        move = run.start_move(to, **wishes)
        hold.wait()
        if point in BYTES_AFTER:
            earlier, hold = hold, HoldInTheBytes(machines.network)
            stack.callback(hold.release)
            earlier.release()
            hold.wait()
        yield HeldMove(machines, run, move, machines[to], point, hold)


def kill_executor(held):
    (executor,) = held.destination.executors()
    executor.kill()
    # Its death after the commit would be that of the program's own GPU.
    assert held.run.outcome(held.move).state == "failed"


def kill_agent(held):
    held.destination.kill_agent()
    try:
        held.outcome()
    finally:
        held.destination.start_again()


def cut_link(held):
    held.machines.network.cut()
    assert held.outcome().reason is None


def stall_link(held):
    """For as long as it takes a relay to give its connections up."""
    network = held.machines.network
    connections = network.accepted
    with held.machines.stalled():
        held.hold.release()
        wait_until(lambda: network.accepted > connections or held.run.has_ended(held.move), "it to be felt")


def fill_memory(held):
    (ledger,) = held.destination.ledgers()
    limit_memory(ledger, 1)
    if held.point in BEFORE_THE_PAUSE:
        held.run.pass_checkpoint("grow")
        assert held.outcome().reason in NO_ROOM
    else:  # it may have all that it needs by now
        assert held.outcome().reason in (None, *NO_ROOM)
    limit_memory(ledger, 0)


def restart_server(held):
    held.machines.restart_server()
    assert held.outcome().reason is None


def ask_again(held):
    for ask in (lambda: held.run.start_move(held.destination.name), held.run.start_park):
        with pytest.raises(PoolError, match=f"is already moving to {held.destination.name}:0"):
            ask()
    assert held.outcome().reason is None


def cancel(held):
    held.run.cancel(held.move)
    assert held.run.outcome(held.move).reason == "it was cancelled"


def end_program(held):
    held.run.children()[0].kill()
    assert held.run.finish() == -signal.SIGKILL
    assert held.run.session["state"] == "finished"


FAULTS = [kill_executor, kill_agent, cut_link, stall_link, fill_memory, restart_server, ask_again, cancel]
# Each fault and each point, in an order in which the program seldom has to be brought back.
USUAL = [
    (kill_executor, "committing", "away"),
    (kill_agent, "paused", "away"),
    (fill_memory, "copying", "away"),
    (cancel, "last-bytes", "away"),
    (stall_link, "paused", "away"),
    (cut_link, "first-bytes", "away"),
    (restart_server, "paused", "home"),
    (ask_again, "preparing", "away"),
    (end_program, "last-bytes", "home"),
]
OTHERS = [
    pytest.param(fault, point, route, marks=pytest.mark.exhaustive)
    for route, fault, point in product(ROUTES, [*FAULTS, end_program], POINTS)
    if (fault, point, route) not in USUAL
]


def test_a_move_whose_pause_is_estimated_too_long_never_pauses(machines, busy_on):
    run = busy_on("node1")
    command = machines.client.gpupool("move", run.name, "--to", "node2", "--max-pause", "0.1ms")
    assert command.returncode == 1
    assert "its pause would be about" in command.stderr and "past the limit of 0.1 ms" in command.stderr
    assert run.session["moves"][-1]["pause_ms"] is None
    run.pass_checkpoint()
    machines.check_only_one_runs("node1")


def test_a_pause_ends_at_its_limit_while_the_link_is_still_stalled(machines, points, busy_on):
    run = busy_on("node1")
    with held_move(machines, points, run, "node2", "paused", max_pause_ms=3000) as held, machines.stalled():
        assert held.outcome().reason == "its pause was about to pass the limit of 3000 ms"
        run.pass_checkpoint()
    machines.check_only_one_runs("node1")


@pytest.mark.exhaustive
def test_a_program_goes_on_although_its_own_wait_for_the_destination_is_stalled(machines, points, busy_on):
    run = busy_on("node1")
    with held_move(machines, points, run, "node2", "copying", max_pause_ms=3000) as held, machines.stalled():
        # By its limit, unless one more round comes before the pause.
        assert held.outcome().state == "failed"
        run.pass_checkpoint()
    machines.check_only_one_runs("node1")


@pytest.mark.exhaustive
@pytest.mark.parametrize("point", ["first-bytes", "last-bytes"])
def test_a_move_gives_up_on_a_link_that_stays_stalled(machines, points, busy_on, point):
    run = busy_on("node1")
    with held_move(machines, points, run, "node2", point) as held, machines.stalled():
        assert held.outcome().reason == "the link to the destination broke"
        run.pass_checkpoint()
    machines.check_only_one_runs("node1")


def test_a_move_shows_its_progress(machines, points, busy_on):
    run = busy_on("node1")

    def shown(move, phase):
        return wait_until(lambda: (view := run.latest(move)).phase == phase and view, f"the phase {phase}")

    with points.at("preparing") as preparing, points.at("copying") as copying, points.at("paused") as paused:
        move = run.start_move("node2")
        preparing.wait()
        assert not shown(move, "preparing").bytes and run.session["state"] == "moving"
        preparing.release()
        view = shown(move, "copying")
        assert 4 * MIB <= view.bytes <= view.bytes_total
        assert view.rate > 0 and view.estimated_pause_ms > 0 and view.pause_ms is None
        copying.release()
        paused.wait()
        pause_so_far = shown(move, "paused").pause_ms
    done = run.done(move)
    assert done.phase is None and done.bytes > view.bytes and done.rate > 0
    assert 0 < pause_so_far <= done.pause_ms < done.duration_ms
    run.pass_checkpoint()


@pytest.mark.parametrize(("fault", "point", "route"), [*USUAL, *OTHERS])
def test_a_fault_in_a_move_loses_nothing(machines, points, busy_on, fault, point, route):
    source, destination = ROUTES[route]
    run = busy_on(source)
    with held_move(machines, points, run, destination, point) as held:
        fault(held)
        outcome = held.outcome()
    if fault is end_program:
        machines.check_nothing_is_left()
    else:
        run.pass_checkpoint()
        node = destination if outcome.state == "done" else source
        assert (run.session["state"], run.nodes) == ("running", [node])
        machines.check_only_one_runs(node)
    assert run.stderr == ""
