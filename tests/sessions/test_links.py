"""A client that is no node, and a node that it reaches only through a network with faults."""

import itertools
import socket
import threading
import time

import pytest
import zmq
from zmq.utils.monitor import recv_monitor_message

from gpupool.wire.leases import Release, StartExecutor
from gpupool.wire.relay.lane import LANES
from gpupool.wire.relay.pacing import Rate, Wire
from gpupool.wire.relay.seal import ticket
from tests.agent.harness import Node, Server
from tests.sessions.runs import Run
from tests.support.cases import repeat
from tests.support.network import FAR, NEAR, Network, free_ports
from tests.support.pool import wait_until


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture(scope="module")
def node(client, tmp_path_factory):
    ports = free_ports(1 + 2 * LANES)
    with Node(tmp_path_factory.mktemp("node"), client, "node2") as node:
        node.port, node.relay_ports = ports[0], ports[1:]
        node.join("--advertise", NEAR, "--port", ports[0], "--relay-ports", f"{ports[1]}-{ports[-1]}")
        yield node


@pytest.fixture
def link(node):
    """What relays say to each other passes through this."""
    with Network([node.port]), Network(node.relay_ports) as link:
        yield link
    wait_until(lambda: not node.executors() and not node.relays(), "the node's processes to end")


def every_so_many_bytes(spacing, times, harm):
    """Leaves the small chunks of handshakes alone."""
    large_bytes, harmed = 0, []

    def tamper(chunk):
        nonlocal large_bytes
        large_bytes += len(chunk)
        if len(chunk) < 4096 or len(harmed) >= min(times, large_bytes // spacing):
            return chunk
        harmed.append(True)
        return harm(chunk)

    return tamper, harmed


@pytest.mark.parametrize("fault", ["changed", "dropped", "repeated", "cut"])
def test_copies_arrive_whole_through_a_faulty_link(client, link, program, fault):
    harm = {
        "changed": lambda chunk: chunk[:2000] + bytes([chunk[2000] ^ 1]) + chunk[2001:],
        "dropped": lambda chunk: chunk[:2000],
        "repeated": lambda chunk: chunk + chunk,
        "cut": lambda chunk: link.cut() or b"",
    }[fault]
    link.tamper, harmed = every_so_many_bytes(100 << 20, 2, harm)
    run = Run(client, program("copies"))
    run.finish_well()
    assert (len(harmed), run.stderr) == (2, "")
    assert link.accepted >= 3 * LANES


def test_each_launch_runs_exactly_once_though_call_frames_are_damaged(client, link, program):
    run = Run(client, program("counter"), 1, 20000, 1).at_checkpoint()
    chunks = itertools.count(1)
    link.tamper = lambda chunk: chunk[:-1] + bytes([chunk[-1] ^ 1]) if next(chunks) in (3, 90) else chunk
    run.finish_well()
    assert link.accepted >= 2 * LANES


def test_a_stalled_link_only_delays_the_program(client, link, program):
    run = Run(client, program("counter"), 8, 100, 1).at_checkpoint()
    link.flowing.clear()
    run.go_on()
    wait_until(lambda: link.accepted > LANES, "the relay to dial again")
    link.flowing.set()
    run.finish_well()


@pytest.mark.parametrize("megabits", [12, repeat(4)])
def test_a_download_is_taken_up_again_on_a_narrow_link(client, link, program, megabits):
    """A frame on each lane takes longer than a new lane may be silent, or than any lane may at first."""
    run = Run(client, program("counter"), 8, 1, 1).at_checkpoint()
    wire, first = Wire(Rate(megabits)), threading.Lock()

    def cut_and_narrow(chunk):
        if len(chunk) >= 4096:
            if first.acquire(blocking=False):
                link.cut()
            time.sleep(wire.book(len(chunk)))
        return chunk

    link.tamper = cut_and_narrow
    run.finish_well()
    assert link.accepted >= 2 * LANES and run.stderr == ""


def test_the_link_shows_none_of_the_programs_data(client, link, program):
    link.captured = bytearray()
    Run(client, program("counter"), 8, 10, 0).finish_well()
    assert len(link.captured) > 8 << 20
    assert b"\x01" * 16 not in link.captured  # which its memory is full of
    assert b"_Z5count" not in link.captured


@pytest.mark.parametrize(
    ("lane", "has_ticket", "expected"),
    [
        (0, True, zmq.EVENT_HANDSHAKE_SUCCEEDED),
        # The call lane refuses with ERROR, as PLAIN's RFC has it. libzmq 4.3 spells that ^RROR.
        (0, False, zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL),
        (1, True, zmq.EVENT_HANDSHAKE_SUCCEEDED),
        (1, False, zmq.EVENT_HANDSHAKE_FAILED_AUTH),
    ],
)
def test_a_relay_admits_only_the_holder_of_the_leases_ticket(client, node, link, lane, has_ticket, expected):
    holder = node.lease()
    address = holder.ask(StartExecutor, 0).link
    with zmq.Context.instance().socket(zmq.DEALER) as peer:
        peer.linger, peer.plain_username = 0, b"lease"
        peer.plain_password = ticket(bytes.fromhex(holder.lease.secret) if has_ticket else bytes(32))
        with peer.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED
            | zmq.EVENT_HANDSHAKE_FAILED_AUTH
            | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
        ) as events:
            peer.connect(f"tcp://{FAR}:{address.ports[lane]}")
            outcome = recv_monitor_message(events)["event"]
            peer.disable_monitor()
    assert outcome == expected
    holder.ask(Release)


@pytest.mark.parametrize("firewall", ["rejects", "drops"])
def test_a_blocked_agent_port_is_named_before_the_program_starts(client, node, firewall):
    with socket.socket() as black_hole:
        black_hole.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if firewall == "drops":
            black_hole.bind((NEAR, node.port))
            black_hole.listen()
        done = client.gpupool("run", "--", "echo", "started")
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (125, "")
    assert f"{NEAR}:{node.port}" in line and "firewall" in line
    wait_until(lambda: [gpu["state"] for gpu in client.gpus()] == ["free"], "the lease to end")


def test_blocked_relay_ports_are_named(client, node, program):
    with Network([node.port]):
        run = Run(client, program("counter"), 1, 1, 0)
        assert (run.finish(), run.stdout) == (2, "cudaErrorDevicesUnavailable\n")
    (line,) = run.stderr.splitlines()
    assert NEAR in line and "--relay-ports" in line and "firewall" in line


def test_a_node_out_of_relay_ports_says_so(client, link, program):
    runs = [Run(client, program("counter"), 1, 1, 1).at_checkpoint() for _ in range(2)]
    late = Run(client, program("counter"), 1, 1, 0)
    assert late.finish() == 2
    assert "no free port" in late.stderr
    for run in runs:
        run.finish_well()


def test_a_move_to_a_node_with_blocked_relay_ports_names_them(client, node, program, tmp_path):
    with Node(tmp_path, client, "node3") as other, Network([node.port]):
        other.join()
        run = Run(client, program("counter"), 1, 1, 1, node="node3").at_checkpoint()
        assert "Open the agent's --relay-ports in the firewall" in run.try_move("node2").reason
        run.finish_well()


def test_a_new_agent_that_cannot_reach_the_controller_says_so_and_exits(client, tmp_path):
    with Node(tmp_path, client, "node4") as node, Network([client.port]):
        agent = node.spawn(node.command("--cpu", "--server", f"http://{NEAR}:{client.port}"))
        _, errors = agent.communicate(timeout=60)
    (line,) = (line for line in errors.splitlines() if "--first-uid" not in line)
    assert agent.returncode == 1 and line.startswith("gpupool: the controller at") and "firewall" in line


def test_an_idle_link_is_kept(client, link, program):
    run = Run(client, program("counter"), 1, 10, 1).at_checkpoint()
    connections = link.accepted
    time.sleep(6)  # longer than a link may be silent
    assert link.accepted == connections
    run.finish_well()
    assert run.stderr == ""
