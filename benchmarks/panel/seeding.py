"""Writes a centre straight into the database, and hands its leases to the stand-in machines."""

import random
from collections.abc import Mapping
from datetime import timedelta

import msgspec
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from benchmarks.panel.centre import AT_QUOTA, GROUPS
from benchmarks.panel.machines import Held, Machine, Program
from benchmarks.panel.workload import Job
from benchmarks.scheduling.crowd import GIB
from gpupool.control import accounts
from gpupool.control.models import Gpu, Lease, Node, Quota, Session


@transaction.atomic
def fill(machines: Mapping[str, Machine], jobs: list[Job]) -> tuple[dict[str, str], dict[str, Job]]:
    """Each user's token, and each session's job."""
    dice, users, gpus = random.Random(3), _add_users(jobs), _add_nodes(machines)
    by_id = {
        f"{number:08x}": job for number, job in zip(dice.sample(range(1 << 32), len(jobs)), jobs, strict=True)
    }
    sessions = [_session(dice, session, job, users[job.user]) for session, job in by_id.items()]
    Session.objects.bulk_create(sessions)
    Session.objects.update(created_at=F("queued_at"))
    leases = []
    for session, job in zip(sessions, jobs, strict=True):
        if job.host:
            for vgpu, index in enumerate(job.indices):
                leases.append(_lease(session, job, vgpu, gpus[job.host.name, index]))
                _hand_over(machines[job.host.name], leases[-1])
    Lease.objects.bulk_create(leases)
    return {name: accounts.issue_token(user, "workstation")[1] for name, user in users.items()}, by_id


def _add_users(jobs: list[Job]) -> dict[str, User]:
    users = {}
    for name, members in {**GROUPS, "course": [AT_QUOTA]}.items():
        group = Group.objects.create(name=name)
        for member in members:
            users[member] = User.objects.create(username=member, password=make_password(None))
            users[member].groups.add(group)
        if name in ("nlp", "vision"):
            held = sum(len(job.indices) for job in jobs if job.user in members)
            Quota.objects.create(group=group, gpus=(held // 32 + 2) * 64)
    if held := sum(len(job.indices) for job in jobs if job.user == AT_QUOTA):
        Quota.objects.create(user=users[AT_QUOTA], gpus=held)
    return users


def _add_nodes(machines: Mapping[str, Machine]) -> dict[tuple[str, int], Gpu]:
    reports = {name: machine.report() for name, machine in machines.items()}
    Node.objects.bulk_create(
        Node(
            name,
            public_key=machines[name].public_key.decode(),
            host=report.host,
            port=report.port,
            local_proof=report.local_proof,
            reported_labels=report.labels,
        )
        for name, report in reports.items()
    )
    rows = Gpu.objects.bulk_create(
        Gpu(
            node_id=name,
            uuid=gpu.uuid,
            index=gpu.index,
            name=gpu.name,
            kind=gpu.kind,
            memory_total=gpu.memory_total,
            self_test=msgspec.to_builtins(gpu.self_test),
            drained=gpu.drained,
        )
        for name, report in reports.items()
        for gpu in report.gpus
    )
    return {(row.node_id, row.index): row for row in rows}


def _session(dice: random.Random, session_id: str, job: Job, user: User) -> Session:
    minutes = {"passing": 3, "queued": 50}.get(job.fate, 3 * 24 * 60)
    since = timezone.now() - timedelta(seconds=10, minutes=minutes * dice.random() ** 2)
    return Session(
        session_id,
        user=user,
        name=job.name,
        command=job.command,
        home_id=job.home.name if job.home else None,
        wishes=msgspec.to_builtins(job.wishes),
        state=job.fate if job.fate in ("queued", "parked") else Session.State.RUNNING,
        queued_at=since,
        started_at=None if job.fate == "queued" else since,
    )


def _lease(session: Session, job: Job, vgpu: int, gpu: Gpu) -> Lease:
    lease = Lease(session=session, vgpu=vgpu, gpu=gpu, state=Lease.State.HELD, current=True)
    lease.exclusive, lease.memory = job.wishes.exclusive, job.wishes.memory
    lease.used_from = session.started_at
    if job.home is job.host:
        lease.reason = "a free local GPU"
    elif job.wishes.node:
        lease.reason, lease.pinned = "a free remote GPU", True
    else:
        lease.reason = "a free remote GPU"
        lease.never_home = (
            f"a move needs the same model, and {job.home.name} has {job.home.model.name}, not {gpu.name}"
            if job.home
            else "its machine has no GPU in the pool"
        )
    if job.fate == "parked":
        lease.state, lease.parked_bytes, lease.used_until = Lease.State.PARKED, 2 * GIB, timezone.now()
    return lease


def _hand_over(machine: Machine, lease: Lease) -> None:
    if lease.state == Lease.State.PARKED:
        machine.parked[lease.id] = lease.parked_bytes
    else:
        gpu = machine.gpus[lease.gpu.index]
        machine.held[lease.id] = Held(gpu, lease.memory, lease.exclusive, program_of(lease))


def program_of(lease: Lease) -> Program:
    session = lease.session
    started_at = session.started_at or timezone.now()
    return Program(session.id, started_at.timestamp(), lease.gpu.node_id != session.home_id)
