"""Writes executors' state to disk: when their client asks, or when it has fallen silent."""

import asyncio
import logging
import os
import time
from functools import partial

from gpupool.errors import PoolError
from gpupool.wire.leases import Sent
from gpupool_agent.executors import Executor
from gpupool_agent.leases import Lease, Leases
from gpupool_agent.options import Options
from gpupool_agent.park_folder import ParkFolder
from gpupool_agent.spawner import new_ring
from gpupool_agent.state import StateFolder
from gpupool_agent.transfers import Transfer

log = logging.getLogger(__name__)

WATCH_SECONDS = 0.2
LONGEST_RETRY_SECONDS = 600
TRIAL_SECONDS = 120
NOT_SILENT = "its link is not silent"  # as the executor has it


class Parking:
    def __init__(self, options: Options, state: StateFolder, leases: Leases, folder: ParkFolder) -> None:
        self._options = options
        self._state = state
        self._leases = leases
        self.folder = folder

    async def open(self, lease: Lease, executor: Executor, command: str = "park") -> None:
        async with executor.new_transfer():
            secret = lease.grant.secret
            file = self.folder.create(secret, executor.id)
            discard = partial(self.folder.remove, secret, [executor.id])
            try:
                executor.transfer = Transfer(self._state.commands_socket(executor.id), command, [file])
            except PoolError:
                discard()
                raise
            finally:
                os.close(file)
            executor.transfer.discard_file = discard
            await executor.transfer.wait_until_ready()

    async def write(self, lease: Lease, executor: Executor, transfer: Transfer) -> Sent:
        sent = await transfer.run()
        if transfer.anchored_window is not None:
            await self._try_resuming(lease, executor, transfer.anchored_window)
        await asyncio.to_thread(self.folder.make_lasting)
        transfer.is_written = True
        return sent

    async def keep(self, lease: Lease, names: list[str], was_unheard: bool = False) -> None:
        """The commit. Asking again changes nothing."""
        if lease.parked:
            if lease.parked.was_unheard and not was_unheard:  # such files are resumed in another way
                raise PoolError("its client fell silent, and it was parked meanwhile")
            return
        transfers = [executor.transfer for name in names if (executor := lease.executors.get(name))]
        written = [transfer for transfer in transfers if transfer and transfer.is_written]
        if len(written) < len(names):
            raise PoolError("its executor or its agent ended while it was being parked")
        self._leases.park(lease, names, was_unheard)
        for transfer in written:
            transfer.discard_file = None
        await asyncio.gather(
            *(self._leases.end_executor_and_wait(lease, each) for each in lease.executors.values())
        )

    async def watch(self) -> None:
        trying: dict[Lease, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                trying = {lease: task for lease, task in trying.items() if not task.done()}
                for lease in self._leases:
                    if lease not in trying and self._is_silent(lease):
                        trying[lease] = group.create_task(self._park_while_silent(lease))
                for lease in self._leases.parked():
                    if time.monotonic() - lease.last_used > (limit := self._options.keep_parked):
                        self._leases.end(
                            lease.id, f"it was parked, and its holder was silent for {limit:g} s"
                        )
                await asyncio.sleep(WATCH_SECONDS)

    def _is_silent(self, lease: Lease) -> bool:
        executors = lease.working_executors()
        is_remote = bool(executors) and all(executor.relay for executor in executors)
        return is_remote and time.monotonic() - lease.last_used > self._options.park_after

    async def _park_while_silent(self, lease: Lease) -> None:
        """One that cannot be parked stays on its GPU, for as long as a parked one would be kept."""
        pause = self._options.park_after / 4
        while self._is_silent(lease):
            executors = lease.working_executors()
            try:
                # Less than the whole, since a relay takes a moment to notice.
                for executor in executors:
                    await self.open(lease, executor, f"silent {self._options.park_after * 500:.0f}")
                for executor in executors:
                    if executor.transfer:
                        await self.write(lease, executor, executor.transfer)
                if lease.working_executors() != executors:
                    raise PoolError("its processes changed meanwhile")
                await self.keep(lease, [executor.id for executor in executors], was_unheard=True)
                return
            except (PoolError, OSError) as error:
                await asyncio.gather(*(executor.close_transfer() for executor in executors))
                if str(error) != NOT_SILENT:
                    log.warning("%s: its holder is silent, but it cannot be parked: %s", lease, error)
                    pause = min(2 * pause, LONGEST_RETRY_SECONDS)
            retry_at = time.monotonic() + pause
            while time.monotonic() < retry_at and self._is_silent(lease):
                await asyncio.sleep(WATCH_SECONDS)

    async def _try_resuming(self, lease: Lease, parked: Executor, window: int) -> None:
        """Only a new executor shows where variables would lie. A file that none can resume is a loss."""
        with new_ring() as (own_end, _), new_ring() as (receiving_end, sending_end):
            ends: list[Executor] = []
            try:
                ends.append(self._leases.start_executor(lease, window, own_end))
                ends.append(self._leases.start_player(lease, lease.grant.secret, parked.id, is_trial=True))
                for end, command, ring in zip(
                    ends, ("receive", "send"), (receiving_end, sending_end), strict=True
                ):
                    transfer = Transfer(
                        self._state.commands_socket(end.id), command, [ring.ring, ring.lifeline]
                    )
                    end.transfer = transfer
                    await transfer.wait_until_ready()
                async with asyncio.timeout(TRIAL_SECONDS):
                    await transfer.run()
            except (PoolError, TimeoutError) as error:
                raise PoolError(f"it could not be resumed: {str(error) or 'a trial did not end'}") from None
            finally:
                await asyncio.gather(*(self._leases.end_executor_and_wait(lease, end) for end in ends))
