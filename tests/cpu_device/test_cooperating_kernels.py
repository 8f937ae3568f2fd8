import random
import struct
from functools import reduce
from operator import or_, xor

import pytest


@pytest.fixture(scope="module", params=["-O3", "-G"])
def module(request, shared_device, build):
    return shared_device.load(build("together", request.param))


def test_tiles_in_static_and_dynamic_shared_memory(module):
    size, chance = 24, random.Random(1)
    a, b = ([chance.randrange(-99, 99) for _ in range(size * size)] for _ in "ab")
    arrays = [module.device.array("i", values) for values in (a, b, [0] * size * size)]
    module.run("multiply", *arrays, size, grid=(3, 3, 1), block=(8, 8, 1), shared=256)
    span = range(size)
    expected = [sum(a[i * size + k] * b[k * size + j] for k in span) for i in span for j in span]
    assert module.device.read(arrays[2]) == expected


def test_barriers_count_votes_and_do_not_wait_for_exited_threads(module):
    out = module.device.array("i", [0] * 4 * 70)
    module.run("barrier_votes", out, block=70)
    rows = [[24, 1, 1, 77] if i < 20 or i >= 64 else [0] * 4 for i in range(70)]
    assert module.device.read(out) == [value for row in rows for value in row]


def test_a_numbered_barrier_joins_two_warps(module):
    out = module.device.array("i", [0] * 32)
    module.run("hand_over", out, block=96)
    assert module.device.read(out) == [(31 - lane) ** 2 for lane in range(32)]


def test_shuffles_votes_matches_and_reductions(module):
    def row(i):
        warp = range(i // 32 * 32, i // 32 * 32 + 32)

        def mask(condition):
            return sum(1 << j % 32 for j in warp if condition(j))

        first = i < 32
        return [
            *(i // 8 * 8 + 5, i - 3 if i % 16 >= 3 else i, i + 3 if i % 32 < 29 else i, i ^ 9),
            *(mask(lambda j: j % 3 == 0), 5 if first else 2),
            *(mask(lambda j: j % 5 == i % 5), 2**32 - 1 if first else 0, first),
            *(sum(warp), (warp[0] - 9) % 2**32, max((j - 9) % 2**32 for j in warp)),
            reduce(or_, warp[1::2]) if i % 2 else reduce(xor, (j * j for j in warp[::2])),
            i // 4 * 16 + 6,
        ]

    out = module.device.array("I", [0] * 14 * 64)
    module.run("exchanges", out, block=64)
    assert module.device.read(out) == [value for i in range(64) for value in row(i)]


def test_tiles_wider_than_a_warp(module):
    out = module.device.array("i", [0] * 128)
    module.run("wide_tiles", out, grid=5, block=128)
    assert module.device.read(out) == [sum(range(64))] * 64 + [sum(range(64, 128))] * 64


def test_the_active_mask_follows_divergence(module):
    inside, after = (module.device.array("I", [0] * 40) for _ in range(2))
    module.run("active_lanes", inside, after, block=40)
    assert module.device.read(inside) == [0, 0x22222222, 0, 0] * 8 + [0, 0x22, 0, 0] * 2
    assert module.device.read(after) == [2**32 - 1] * 32 + [0xFF] * 8


def test_coalesced_groups(module):
    chosen = [i for i in range(500) if i % 7 <= 2]
    count, out = module.device.array("i", [0]), module.device.array("i", [0] * len(chosen))
    module.run("compact", count, out, grid=5, block=100)
    assert module.device.read(count) == [len(chosen)]
    assert sorted(module.device.read(out)) == chosen


def test_a_warp_runs_in_step_over_volatile_shared_memory(module):
    values, out = [i * i for i in range(64)], module.device.array("i", [0])
    module.run("sum_in_step", module.device.array("i", values), out, block=32)
    assert module.device.read(out) == [sum(values)]


def test_atomics(module):
    threads, layout = range(48 * 128), "Qdf4i9I"
    tally = module.device.array("B", bytes(struct.calcsize(layout)))
    module.run("atomics", tally, grid=48, block=128)
    count = len(threads)
    assert struct.unpack(layout, bytes(module.device.read(tally))) == (
        *(sum(threads) << 20, sum(threads) / 2, count / 4),
        *(101 - count, 999, reduce(xor, (31 * i for i in threads)), 3 * count, count % 100),
        *(sum(i * i % 8 == each for i in threads) for each in range(8)),
    )


def test_threads_take_a_lock_in_turn(module):
    lock, total = module.device.array("i", [0]), module.device.array("i", [0])
    module.run("locked_sum", lock, total, grid=4, block=64)
    assert module.device.read(total) == [4 * 64 * 40]


def test_a_thread_can_spin_until_a_later_one_has_run(module):
    order = module.device.array("i", [0] * 97)
    module.run("last_thread_first", order, block=96)
    assert module.device.read(order) == list(range(96, -1, -1))


def test_a_block_can_spin_until_a_later_one_has_run(module):
    arrived, seen = module.device.array("i", [0]), module.device.array("i", [0] * 24)
    module.run("wait_for_all_blocks", arrived, seen, grid=24, block=32)
    assert module.device.read(seen) == [24] * 24
