"""The allocations that batch jobs hold, one for each job."""

from django.contrib.auth.models import User
from django.db.models import QuerySet

from gpupool.control import access
from gpupool.control.failures import Forbidden, NotFound
from gpupool.control.ledger import queueing, sessions
from gpupool.control.ledger.effects import Effects
from gpupool.control.ledger.snapshot import Snapshot
from gpupool.control.models import Session
from gpupool.control.models.batch import BatchJob
from gpupool.control.people import users
from gpupool.wire.api import SessionRequest
from gpupool.wire.batch import BatchJobView, NewBatchJob
from gpupool.wire.nodes import PROTOCOL
from gpupool.wire.people import NewUser


def enter(effects: Effects, pool: Snapshot, new: NewBatchJob) -> BatchJobView:
    """It joins the queue when its placement is first asked for. A repeated request changes nothing."""
    user = _user(new)
    for former in _live().filter(cluster=new.cluster, job=new.job):
        if (former.allocation.user, former.allocation.wishes["gpus"]) == (user, new.gpus):
            return _view(former)
        sessions.end(effects, former.allocation, Session.State.FINISHED, "another job has its job's id")
    name = f"{new.cluster}/{new.job}"[:255]
    request = SessionRequest(name, [], PROTOCOL, gpus=new.gpus, allocate=True, detach=True, lazy=True)
    entered = queueing.enter(effects, pool, user, request)
    assert entered is not None  # a lazy one waits for nobody
    return _view(BatchJob.objects.create(allocation_id=entered.session, cluster=new.cluster, job=new.job))


def end(effects: Effects, allocation: str) -> BatchJobView:
    """Also one that was lost in the queue, which could otherwise come back to life."""
    job = find(allocation)
    if job.allocation.live:
        sessions.end(effects, job.allocation, Session.State.FINISHED, "its job has ended")
    Session.objects.filter(id=allocation).update(end_reported=True)
    return _view(job)


def listed(cluster: str | None, job: str | None) -> list[BatchJobView]:
    wanted = {name: value for name, value in (("cluster", cluster), ("job", job)) if value is not None}
    return list(map(_view, _live().filter(**wanted).order_by("allocation__created_at")))


def find(allocation: str) -> BatchJob:
    if job := BatchJob.objects.select_related("allocation__user").filter(pk=allocation).first():
        return job
    raise NotFound(f"{allocation[:80]!r} is no batch job's allocation. `gpupool ps` lists the sessions.")


def _live() -> QuerySet[BatchJob]:
    return BatchJob.objects.filter(allocation__state__in=Session.LIVE).select_related("allocation__user")


def _view(job: BatchJob) -> BatchJobView:
    return BatchJobView(job.pk, job.cluster, job.job, job.allocation.user.username)


def _user(new: NewBatchJob) -> User:
    named = User.objects.filter(username=User.normalize_username(new.user))
    if new.add_user and not named.exists():
        users.add(NewUser(new.user))
    if (user := named.first()) is None:
        raise NotFound(
            f"{new.user} has no account in the pool. An operator adds it with `gpupool users add`."
        )
    if not access.may_run_programs(user):
        raise Forbidden(f"{new.user} may not run programs in the pool. Ask an operator.")
    return user
