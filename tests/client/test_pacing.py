from types import SimpleNamespace

import pytest

from gpupool.wire.relay import pacing
from gpupool.wire.relay.frames import OVERHEAD

MEGABYTE = bytes(10**6)


@pytest.fixture
def slept(monkeypatch):
    """The clock stands still, as if each frame came from a thread of its own at the same moment."""
    slept = []
    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: 100.0, sleep=slept.append))
    return slept


def lanes_at(megabits):
    lane = SimpleNamespace(descriptor=0, send=lambda frame: None, receive=lambda stirred: MEGABYTE)
    return pacing.paced([lane] * 3, pacing.Rate(megabits))


def test_bulk_lanes_share_the_rate_and_each_direction_has_its_own(slept):
    _, first, second = lanes_at(8)
    first.send(MEGABYTE)
    second.send(MEGABYTE)
    assert first.receive() == second.receive() == MEGABYTE
    assert slept == pytest.approx([1, 2, 1, 2])


def test_calls_take_room_from_copies_but_do_not_wait_for_them(slept):
    calls, bulk, _ = lanes_at(8)
    bulk.send(MEGABYTE)
    calls.send(MEGABYTE[:1000])
    bulk.send(MEGABYTE)
    assert slept == pytest.approx([1, 0.001, 2.001])


def test_a_bulk_lanes_heartbeat_does_not_wait_for_other_lanes_copies(slept):
    _, first, second = lanes_at(8)
    first.send(MEGABYTE)
    second.send(bytes(OVERHEAD))
    assert slept == [1]


def test_frames_too_small_to_sleep_for_still_count(slept):
    calls, *_ = lanes_at(8)
    for _ in range(3):
        calls.send(bytes(40))
    assert slept == pytest.approx([120e-6])
