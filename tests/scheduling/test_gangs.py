import random
from collections import Counter

import pytest

from gpupool.scheduling import gangs
from gpupool.scheduling.filters import Filter
from gpupool.scheduling.gpu import Claim
from gpupool.scheduling.holds import PATIENCE_SECONDS, holds
from gpupool.scheduling.jobs import Job, Queue, gang_of
from gpupool.scheduling.people import Allowance, People
from gpupool.scheduling.queue import next_start
from gpupool.scheduling.request import Place, Request
from tests.scheduling.pools import EXCLUSIVE, GIB, gpu, pool


def job(*requests, overtaken_at=None):
    ranks = (Job(f"rank{n}", 1, each, 0, overtaken_at=overtaken_at) for n, each in enumerate(requests))
    return gang_of(dict(enumerate(ranks)))


def queue_of(job):
    queue = Queue()
    queue.put(job)
    return queue


def share(gib, **wishes):
    return Request(claim=Claim(memory=gib * GIB), **wishes)


@pytest.mark.parametrize(
    ("gpus", "requests", "expected"),
    [
        # A rank with no GPU at home leaves the others theirs.
        ([gpu("a"), gpu("b")], [Request(home="c"), Request(home="a")], "b a"),
        ([gpu("a"), gpu("b")], [Request(home="a")] * 4, "a b a b"),
        ([gpu("a", model="Rare"), gpu("b")], [share(16), share(16, filter=Filter(("Rare",)))], "b a"),
        ([gpu("a"), gpu("b")], [share(16), share(16, places=(Place("a", 0),))], "b a"),
        # These fit only if they are packed.
        (
            [gpu("a"), gpu("a", index=1)],
            [Request(node="a"), Request(node="a"), Request(claim=EXCLUSIVE)],
            "a a a",
        ),
        ([gpu("a"), gpu("b")], [share(8), share(8), share(6), share(5), share(5)], "a a b b b"),
    ],
)
def test_where_the_ranks_go(gpus, requests, expected):
    assert " ".join(choice.gpu.node for choice in gangs.choose(pool(*gpus), job(*requests))) == expected


def test_ranks_that_are_alike_fit_whenever_they_could_and_leave_the_pool_as_it_was():
    chance, outcomes = random.Random(1), Counter()
    for _ in range(200):
        cards = [gpu(f"n{n // 2}", index=n % 2, memory=chance.choice([4, 8, 24])) for n in range(5)]
        size, each, gib = chance.randint(2, 8), chance.randint(1, 3), chance.choice([3, 4, 8])
        whole = pool(*cards)
        choices = gangs.choose(whole, job(*[share(gib, gpus=each, home="n0")] * size))
        seats = {card.id: min(size, card.memory_total // (gib * GIB)) for card in cards}
        chosen = [choice.gpu.id for choice in choices]
        assert len(chosen) == (size * each if sum(seats.values()) >= size * each else 0)
        assert all(count <= seats[card] for card, count in Counter(chosen).items())
        assert all(len(set(chosen[at : at + each])) == each for at in range(0, len(chosen), each))
        assert list(whole.gpus) == cards
        outcomes[bool(chosen)] += 1
    assert min(outcomes[True], outcomes[False]) > 30


def test_no_more_is_kept_than_it_needs_and_nothing_if_it_needs_a_repair():
    cards = [gpu(node, Claim(memory=used * GIB)) for node, used in zip("abcd", (8, 12, 13, 14), strict=True)]
    queue = queue_of(job(*[share(8)] * 3, overtaken_at=0))
    assert [hold.gpus for hold in holds(pool(*cards), queue, People(), PATIENCE_SECONDS)] == [{"a:0", "b:0"}]
    assert holds(pool(*cards, offline="bcd"), queue, People(), PATIENCE_SECONDS) == []


def test_ranks_with_no_limit_keep_to_cards_that_their_quota_covers_together():
    people = People(allowances={1: [Allowance("your quota", frozenset([1]), memory=40 * GIB)]})
    start = next_start(pool(gpu("a", memory=32), gpu("b")), queue_of(job(Request(), Request())), people, 0)
    assert [choice.gpu.id for choice in start.choices] == ["b:0", "b:0"]
