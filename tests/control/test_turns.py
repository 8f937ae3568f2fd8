import asyncio
from contextlib import nullcontext

import pytest

from gpupool.control import turns


async def order_of_turns(lock, *urgencies, cancelled=(), pause=0):
    had = []

    async def take(number, is_urgent):
        with turns.urgently() if is_urgent else nullcontext():
            async with lock:
                had.append(number)
                await asyncio.sleep(0)
                assert had[-1] == number

    tasks = []
    async with lock:
        for number, is_urgent in enumerate(urgencies):
            tasks.append(asyncio.create_task(take(number, is_urgent)))
            await asyncio.sleep(pause)
    for number in cancelled:
        tasks[number].cancel()
    await asyncio.wait(tasks, timeout=10)
    assert all(task.cancelled() or task.exception() is None for task in tasks)
    return had


def test_urgent_work_goes_first_and_each_kind_keeps_its_order(monkeypatch):
    monkeypatch.setattr(turns, "_HEAD_START_SECONDS", 3600)
    assert asyncio.run(order_of_turns(turns.Lock(), False, True, False, True)) == [1, 3, 0, 2]


def test_it_does_not_pass_one_that_has_waited_long(monkeypatch):
    monkeypatch.setattr(turns, "_HEAD_START_SECONDS", 0.001)
    assert asyncio.run(order_of_turns(turns.Lock(), False, True, pause=0.01)) == [0, 1]


@pytest.mark.parametrize(("cancelled", "had"), [([0], [1, 2]), ([1], [0, 2]), ([0, 1, 2], [])])
def test_one_that_is_cancelled_hands_its_turn_on(cancelled, had):
    lock = turns.Lock()
    assert asyncio.run(order_of_turns(lock, False, False, False, cancelled=cancelled)) == had
    assert asyncio.run(asyncio.wait_for(order_of_turns(lock, False), 10)) == [0]
