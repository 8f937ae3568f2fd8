"""The steps of parking: pause, write each process's state to its node's disk, and give up the GPU."""

import time

from gpupool.client.agents import AgentUnreachable
from gpupool.client.moves.attempt import Attempt
from gpupool.client.moves.process import AS_LONG_AS_IT_TAKES, ProcessMove
from gpupool.client.vgpu import Parking
from gpupool.errors import PoolError
from gpupool.wire.leases import Done, Opened, OpenParking, Park

RETRY_SECONDS = 0.5
# Well past the time that a relay takes to find its link down.
LEAST_PATIENCE_SECONDS = 15.0


def _open_file(part: ProcessMove) -> None:
    agent = part.source.agent
    agent.ask(OpenParking(*agent.proof, part.source.executor), Opened, timeout=AS_LONG_AS_IT_TAKES)


def _keep_files(attempt: Attempt) -> None:
    """The agent's record is the commit. So an answer that is lost must be asked for again."""
    agent, channels = attempt.vgpu.lease.agent, [part.attachment.channel for part in attempt.parts]
    deadline = time.monotonic() + max(agent.park_after, LEAST_PATIENCE_SECONDS)
    for channel in channels:
        channel.is_being_parked = True
    try:
        while True:
            try:
                agent.ask(Park(*agent.proof, [channel.executor for channel in channels]), Done)
                return
            except AgentUnreachable:
                # If it was not the commit that ended them, the resume finds that out.
                if channels and all(channel.has_hung_up() for channel in channels):
                    return
                # Only executors that are heard from show that there was no commit.
                if time.monotonic() > deadline and not any(channel.link_is_down() for channel in channels):
                    raise
                time.sleep(RETRY_SECONDS)
    except PoolError:
        for channel in channels:
            channel.is_being_parked = False
        raise


def park(attempt: Attempt) -> None:
    attempt.watch()
    for part in attempt.parts:
        part.attachment.prepare(None, attempt.listing_ms)
    attempt.for_all(_open_file)
    attempt.for_all(lambda part: part.attachment.await_step())
    attempt.pass_point("preparing")

    attempt.for_all(lambda part: part.attachment.pause())
    attempt.enter("paused")
    attempt.pass_point("paused")
    attempt.for_all(ProcessMove.send)
    attempt.note_last_rate()
    attempt.pass_point("committing")
    _keep_files(attempt)
    attempt.vgpu.parking = Parking([part.attachment.channel.executor for part in attempt.parts])
    attempt.switch()
