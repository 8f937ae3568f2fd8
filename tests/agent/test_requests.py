"""What lease holders ask, well formed or not."""

import os

import pytest

from gpupool.wire import unix
from gpupool.wire.leases import (
    Alive,
    Done,
    Identify,
    KeepAlive,
    LinkAddress,
    OpenTransfer,
    Refused,
    Release,
    RunTransfer,
    StartExecutor,
    StopExecutor,
)
from tests.support.pool import wait_until


def test_a_lease_is_served_both_ways_until_released(node):
    holder = node.lease()
    assert holder.ask(KeepAlive) == node.ask_locally(holder.request(KeepAlive)) == Alive([])
    assert holder.ask(StopExecutor, "gone") == Done()
    assert holder.ask(Release) == Done()
    assert holder.ask(KeepAlive).lease_unknown
    wait_until(lambda: node.online_gpus()[0]["state"] == "free", "the GPU to be free")


def test_only_the_secret_opens_a_lease(node):
    holder, other = node.lease(), node.lease()
    for secret in (other.lease.secret, "", "é" * 64):
        assert holder.send(Release(holder.lease.id, secret)).lease_unknown
    assert holder.ask(KeepAlive) == Alive([])


def test_being_local_is_not_proved_over_the_network(node):
    assert isinstance(node.lease().send(Identify()), Refused)
    assert node.ask_locally(Identify()).node == node.name


@pytest.mark.parametrize(
    "message",
    [b"\xff\x00", b"{}", b'{"type": "Grant"}', b'{"type": "KeepAlive", "lease": 3}', b'{"x":' + b"[" * 9000],
    ids=lambda message: repr(message[:20]),
)
def test_nonsense_is_refused(node, message):
    holder = node.lease()
    for reply in (holder.send(message), node.ask_locally(message)):
        assert "cannot read" in reply.reason
    assert holder.ask(KeepAlive) == Alive([])


def test_oversized_and_silent_requests_hold_nobody_up(node):
    holder = node.lease()
    with unix.connect(node.socket), holder.dial() as flood:
        flood.send(bytes(1 << 22))
        assert isinstance(node.ask_locally(bytes(100_000)), Refused)
        assert isinstance(holder.send(holder.request(Release), b"second frame"), Refused)
        assert holder.ask(KeepAlive) == node.ask_locally(holder.request(KeepAlive)) == Alive([])


@pytest.mark.parametrize("count", [0, 2, 3, 20])
def test_wrong_descriptors_start_nothing_and_are_closed(node, count):
    holder = node.lease()
    reading, writing = os.pipe()
    assert isinstance(node.ask_locally(holder.request(StartExecutor, 0), [writing] * count), Refused)
    os.close(writing)
    assert os.read(reading, 1) == b""
    os.close(reading)
    assert holder.ask(KeepAlive) == Alive([])


def test_values_out_of_range_are_refused(node):
    holder = node.lease()
    assert "no window" in holder.ask(StartExecutor, -1).reason
    assert "no window" in holder.ask(StartExecutor, 16).reason
    assert "has ended" in holder.ask(RunTransfer, "../nobody").reason
    name, _, lifeline = holder.start_local_executor()
    with lifeline:
        assert "no open transfer" in holder.ask(RunTransfer, name).reason
        assert "malformed" in holder.ask(OpenTransfer, name, "send", "short").reason
        nowhere = LinkAddress("127.0.0.1", [70000])
        assert "malformed" in holder.ask(OpenTransfer, name, "send", "ab" * 32, nowhere).reason
        assert holder.ask(KeepAlive) == Alive([name])
