"""Takes a node's GPUs back from the pool for a job, and keeps the node's holds in line with its jobs."""

import os
import signal
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

import msgspec

from gpupool.errors import PoolError
from gpupool.home import agent_sockets
from gpupool.process_status import all_pids
from gpupool.wire import unix
from gpupool.wire.batch import Guests, ReadGuests
from gpupool.wire.holds import BatchFolder, Hold
from gpupool.wire.leases import Refused

POLL_SECONDS = 0.1
ANSWER_SECONDS = 5.0
# Past the deadline, for killed processes to leave the driver.
EXIT_SECONDS = 20.0

Gpus = tuple[str, ...] | None  # as a `Hold` names them


class NotBorrowing(PoolError):
    """The node's agent takes its GPUs for the pool's own."""


def take_back(folder: BatchFolder, job: str, gpus: Gpus, seconds: float) -> None:
    """Returns once nothing of the pool's is on them. The hold comes first, so no guest can slip in after."""
    _await_vacancy(folder, job, Hold(gpus, time.time() + seconds))
    # An agent that is away may have a lease with no process yet, which must get no time to start one.
    _await_vacancy(folder, job, Hold(gpus, time.time()))


def _await_vacancy(folder: BatchFolder, job: str, hold: Hold) -> None:
    folder.hold(job, hold)
    while _has_guests(folder, job, hold):
        if time.time() > hold.deadline + EXIT_SECONDS:
            raise PoolError(
                f"the pool's processes will not leave the GPUs of job {job}, though they were killed. "
                "See the agent's log, and check the GPUs."
            )
        time.sleep(POLL_SECONDS)


def synchronise(
    folder: BatchFolder, jobs: Collection[str], listed_at: float, gpus_of: Callable[[str], Gpus]
) -> bool:
    """`jobs` were on this node at `listed_at`. Returns whether an agent runs here, and so may now borrow."""
    for job in folder.jobs().difference(jobs):
        folder.forget(job, older_than=listed_at)
    if (answer := _ask_agent(None)) is None:
        return False
    if (lent := folder.lent()) is None:
        for job in set(jobs).difference(folder.holds()):  # they may have started before there were hooks
            if (gpus := gpus_of(job)) != ():
                folder.hold(job, Hold(gpus, time.time()))
    if lent != answer.cards:
        folder.lend(answer.cards)
    return True


def _has_guests(folder: BatchFolder, job: str, hold: Hold) -> bool:
    if answer := _ask_agent(job):
        return answer.count > 0
    # Executors outlive their agent. They have until the deadline for another to start, and have them moved.
    executors = _processes_on(hold.uuids(folder.lent() or {}))
    for pid in executors if time.time() >= hold.deadline else ():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return bool(executors)


def _ask_agent(job: str | None) -> Guests | None:
    for path in agent_sockets():
        try:
            with unix.connect(path, blocking=False) as connection:
                connection.settimeout(ANSWER_SECONDS)
                connection.send(msgspec.json.encode(ReadGuests(job)))
                answer: Guests | Refused = msgspec.json.decode(
                    connection.recv(1 << 16), type=Guests | Refused
                )
        except (OSError, msgspec.DecodeError):
            continue
        if isinstance(answer, Refused):
            raise NotBorrowing(answer.reason)
        return answer
    return None


def _processes_on(uuids: Collection[str]) -> list[int]:
    """Executors and self-tests name their card on their command lines."""
    marks, found = [f"\0--gpupool-card\0{uuid}\0".encode() for uuid in uuids], []
    for pid in all_pids() if marks else ():
        with suppress(OSError):
            if any(map(Path(f"/proc/{pid}/cmdline").read_bytes().__contains__, marks)):
                found.append(pid)
    return found
