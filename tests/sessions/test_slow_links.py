"""Links that are slowed on purpose, and what the wrapper says of them."""

import re
import time
from contextlib import ExitStack

import pytest

from benchmarks.emulated_link import EmulatedLink
from tests.security.harness import Tenant
from tests.sessions.runs import Run
from tests.support.pool import wait_until

FAR_AWAY = {"GPUPOOL_LINK_DELAY_US": "200000", "GPUPOOL_LINK_ADVICE": ""}


def test_a_rate_holds_back_a_copy(pool, program):
    run = Run(pool, program("counter"), 8, 1, 1, env={"GPUPOOL_LINK_MBIT": "40"}).at_checkpoint()
    began = time.monotonic()
    run.finish_well()
    assert time.monotonic() - began >= 0.99 * 8 * (8 << 20) / 40e6


def test_a_link_can_change_while_the_program_runs(pool, tmp_path):
    with ExitStack() as stack:
        link = EmulatedLink(tmp_path / "link", stack)
        run = Tenant(pool, env=link.environment)
        address = run.take("allocate", 2)
        # The second takes longer than the first's link would.
        for delay_ms, megabits, least_seconds in ((0, 80, 0.4), (600, 0, 1.2), (0, 0, 0)):
            link.change(delay_ms, megabits)
            began, word = time.monotonic(), f"{delay_ms + megabits:04}"
            assert run.do("fill", address, word, 1 << 19) == 0
            assert run.do("count", address, word, 1 << 19) == [0, 1 << 19]
            assert time.monotonic() - began >= least_seconds
        run.finish_well()


@pytest.mark.exhaustive
def test_an_upload_ends_though_its_frames_take_longer_than_a_lane_may_at_first_be_silent(pool):
    run = Tenant(pool, env={"GPUPOOL_LINK_MBIT": "4", "GPUPOOL_LINK_ADVICE": "0"})
    address = run.take("allocate", 8)
    assert run.do("fill", address, "four", 2 << 20) == 0
    assert run.do("count", address + (8 << 20) - 40, "four", 10) == [0, 10]
    run.finish_well()


def test_a_job_that_mostly_waits_for_its_link_is_told_so_once(pool, program):
    silenced = Run(pool, program("habits"), env=FAR_AWAY | {"GPUPOOL_LINK_ADVICE": "0"})
    resting = Run(pool, program("habits"), env=FAR_AWAY)
    chatting = Run(pool, program("habits"), env=FAR_AWAY)
    for run in (silenced, chatting):
        run.at_checkpoint().go_on("chat")
    wait_until(lambda: chatting.complaints, "the advice", timeout=120)
    for run in (silenced, chatting, resting):
        run.finish_well()
    (line,) = chatting.complaints
    share = re.match(r"gpupool: the link to node2\S* has taken (\d+)% of this job's \d+ s\. ", line)[1]
    assert 50 <= int(share) <= 100
    assert silenced.stderr == resting.stderr == ""
