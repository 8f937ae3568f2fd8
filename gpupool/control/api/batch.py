"""What batch systems' hooks ask for, with an operator's token."""

import re
from typing import Annotated

from django.http import HttpResponse
from ninja import Router
from ninja.params.functions import Query

from gpupool.control import access, ask, batch_jobs
from gpupool.control.api.auth import UserRequest
from gpupool.control.api.bodies import read, reply
from gpupool.control.api.described import described
from gpupool.control.database import query
from gpupool.control.failures import BadRequest
from gpupool.control.lifespan import controller
from gpupool.control.people import allocation_tokens
from gpupool.control.remote.calls import at_the_controller
from gpupool.wire import api
from gpupool.wire.batch import BatchJobView, NewBatchJob

router = Router()

_DEED = "speak for a batch system"
_CLUSTER = r"^[A-Za-z0-9._-]{1,64}$"
_JOB = r"^[A-Za-z0-9._\[\]@-]{1,255}$"
Cluster = Annotated[str | None, Query(pattern=_CLUSTER, description="Only those of this cluster.")]
Job = Annotated[str | None, Query(pattern=_JOB, description="Only the job with this id.")]


@router.get("/batch/jobs")
@described(gives=list[BatchJobView])
async def list_batch_jobs(request: UserRequest, cluster: Cluster = None, job: Job = None) -> HttpResponse:
    """Lists the batch jobs that hold GPUs or wait for them, for an operator."""
    access.require_operator(request.auth, _DEED)
    return reply(await query(batch_jobs.listed, cluster, job))


@router.post("/batch/jobs")
@described(gives=BatchJobView, takes=NewBatchJob)
async def add_batch_job(request: UserRequest) -> HttpResponse:
    """Makes a batch job's exclusive allocation, unless it has one, for an operator."""
    access.require_operator(request.auth, _DEED)
    return reply(await _enter(_checked(read(request, NewBatchJob))))


@router.post("/batch/jobs/{allocation}/placement")
@described(gives=api.Placement, takes=api.PlacementRequest)
async def place_batch_job(request: UserRequest, allocation: str) -> HttpResponse:
    """Queues a batch job's allocation, and waits for its GPUs or a new place, for an operator."""
    access.require_operator(request.auth, _DEED)
    job = await query(batch_jobs.find, allocation)
    known = read(request, api.PlacementRequest).known
    return reply(await ask.await_placement(job.pk, api.PlacementRequest(known)))


@router.post("/batch/jobs/{allocation}/token")
@described(gives=api.Token)
async def issue_batch_token(request: UserRequest, allocation: str) -> HttpResponse:
    """Makes a token that runs programs within a batch job's allocation, for an operator."""
    access.require_operator(request.auth, _DEED)
    job = await query(batch_jobs.find, allocation)
    return reply(api.Token(await query(allocation_tokens.issue, job.allocation)))


@router.post("/batch/jobs/{allocation}/release")
@described(gives=BatchJobView)
async def release_batch_job(request: UserRequest, allocation: str) -> HttpResponse:
    """Ends a batch job's allocation and all that runs within it, for an operator. It may be repeated."""
    access.require_operator(request.auth, _DEED)
    return reply(await _end(allocation))


@at_the_controller
async def _enter(new: NewBatchJob) -> BatchJobView:
    return await controller().books.decide(batch_jobs.enter, new)


@at_the_controller
async def _end(allocation: str) -> BatchJobView:
    return await controller().books.commit(batch_jobs.end, allocation)


def _checked(new: NewBatchJob) -> NewBatchJob:
    if not re.fullmatch(_CLUSTER, new.cluster):
        raise BadRequest(
            "a cluster's name is up to 64 letters, digits, dots, dashes and underscores. Set one."
        )
    if not re.fullmatch(_JOB, new.job):
        raise BadRequest(f"{new.job[:80]!r} is not a job's id. Give one like 1234 or 1234.server.")
    if not (0 < len(new.user) <= 150 and new.user.isprintable()):
        raise BadRequest("a user's name is 1 to 150 printable characters. Give another.")
    if not 1 <= new.gpus <= api.MAX_VGPUS:
        raise BadRequest(f"a job can have 1 to {api.MAX_VGPUS} of the pool's GPUs. Ask for such a number.")
    return new
