"""Takes the pool's GPUs for a cluster's jobs, and gives them back."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar
from urllib.parse import urlencode

from gpupool.batch.settings import Settings
from gpupool.errors import PoolError
from gpupool.wire.api import GpuView, Placement, PlacementRequest, QueuePlace, Token
from gpupool.wire.batch import BORROWED, BatchJobView, NewBatchJob
from gpupool.wire.http import ControlPlane, PoolUnreachable

T = TypeVar("T")

RETRY_SECONDS = 1.0
LONGEST_POLL_SECONDS = 30.0
# The batch system holds the job's nodes meanwhile, and the next sweep gives back what this could not.
RELEASE_SECONDS = 5.0


class JobRefused(PoolError):
    """To try again will not help until a person has acted."""


class Allocations:
    def __init__(self, settings: Settings, cluster: str) -> None:
        self._settings = settings
        self._pool = settings.pool()
        self._cluster = cluster

    def take(
        self, job: str, user: str, gpus: int, seconds: float, while_waiting: Callable[[], None] = lambda: None
    ) -> str:
        """The id of the job's allocation, once that has its GPUs."""
        deadline, known = time.monotonic() + seconds, None
        # A wrong token fails here, and so is not held against the job.
        _patiently(lambda: self._listed(job), deadline, while_waiting)
        new = NewBatchJob(self._cluster, job, user, gpus, self._settings.add_users)
        allocation = _patiently(lambda: self._add(new), deadline, while_waiting)
        while True:
            try:
                placement = self._placement(allocation, known, deadline)
            except PoolUnreachable:
                time.sleep(RETRY_SECONDS)
            else:
                if placement.granted:
                    return allocation
                known = placement.queue
            if time.monotonic() >= deadline:
                with suppress(PoolError):
                    self._end(allocation)
                why = known.reason if known else "the pool does not answer"
                raise PoolError(f"job {job} got no GPUs in {seconds:g} s: {why}. It will be tried again.")
            while_waiting()

    def variables(self, job: str, user: str, seconds: float) -> dict[str, str]:
        """With which `gpupool run` uses the job's allocation, and needs no sign-in."""
        deadline = time.monotonic() + seconds
        own = [each.id for each in _patiently(lambda: self._listed(job), deadline) if each.user == user]
        if not own:
            raise PoolError(f"job {job} has no allocation in the pool. Check the hook that takes it.")
        issued = _patiently(lambda: self._pool.post(f"batch/jobs/{own[0]}/token", {}, Token), deadline)
        return {
            "GPUPOOL_URL": self._pool.url,
            "GPUPOOL_ALLOCATION": own[0],
            "GPUPOOL_TOKEN": issued.token,
            "GPUPOOL_BATCH_JOB": job,
        }

    def give_back(self, job: str) -> None:
        _patiently(
            lambda: [self._end(each.id) for each in self._listed(job)], time.monotonic() + RELEASE_SECONDS
        )

    def sweep(self, ask_what_runs: Callable[[], Callable[[str], bool]]) -> list[str]:
        """Gives back for the jobs that have ended, and returns them."""
        # The pool is asked first, or a job that starts in between would seem to have ended.
        if not (held := self._listed()):
            return []
        runs = ask_what_runs()
        return [self._end(each.id).job for each in held if not runs(each.job)]

    def _listed(self, job: str | None = None) -> list[BatchJobView]:
        wanted = {"cluster": self._cluster} | ({"job": job} if job else {})
        return self._pool.get(f"batch/jobs?{urlencode(wanted)}", list[BatchJobView])

    def _add(self, new: NewBatchJob) -> str:
        try:
            return self._pool.post("batch/jobs", new, BatchJobView).id
        except PoolUnreachable:
            raise
        except PoolError as refusal:
            raise JobRefused(str(refusal).replace(" with --gpus", "")) from None

    def _placement(self, allocation: str, known: QueuePlace | None, deadline: float) -> Placement:
        timeout = max(RETRY_SECONDS, min(LONGEST_POLL_SECONDS, deadline - time.monotonic()))
        route = f"batch/jobs/{allocation}/placement"
        return self._pool.post(
            route, PlacementRequest(known), Placement, timeout if known else LONGEST_POLL_SECONDS
        )

    def _end(self, allocation: str) -> BatchJobView:
        return self._pool.post(f"batch/jobs/{allocation}/release", {}, BatchJobView)


def allocatable(pool: ControlPlane) -> list[GpuView]:
    """Those that a job could hold: no borrowed one, since that may be taken back."""
    listed = pool.get("gpus", list[GpuView])
    return [gpu for gpu in listed if BORROWED not in gpu.labels and gpu.state != "mig"]


def _patiently(ask: Callable[[], T], deadline: float, while_waiting: Callable[[], None] = lambda: None) -> T:
    while True:
        try:
            return ask()
        except PoolUnreachable:
            if time.monotonic() >= deadline:
                raise
        while_waiting()
        time.sleep(RETRY_SECONDS)
