"""Whatever is asked at once, and whatever is lost or crashes, no GPU is overfilled and no lease is leaked.

The controller and its database are real. The agents admit grants by the real agent's check, over a link
that delays and loses messages.
"""

import asyncio
import random
from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial

import pytest
from asgiref.sync import async_to_sync
from django.contrib.auth.models import User
from django.db import transaction
from msgspec.structs import replace

from gpupool.control import books, controller, dispatching, granting
from gpupool.control.controller import Controller
from gpupool.control.database import query
from gpupool.control.ledger import endings, rules
from gpupool.control.ledger.snapshot import Snapshot
from gpupool.control.members import Members
from gpupool.control.models import Lease, Move, Quota, Session
from gpupool.control.readings import Readings
from gpupool.errors import PoolError
from gpupool.wire import api
from gpupool.wire.nodes import PROTOCOL, Activity, GpuReport, Grant, GrantAnswer, Report, Resize, Revoke
from gpupool.wire.rules import MakeRoom, ParkIdle
from gpupool_agent import admission
from tests.control.api.harness import GIB, new_key

MEMORY, QUOTA = 8 * GIB, 4


class Node:
    def __init__(self, name):
        self.name, self.key = name, new_key()
        self.gpus = {f"{name}-{n}": GpuReport(n, f"{name}-{n}", "Model A", "gpu", MEMORY) for n in range(2)}
        self.leases, self.parked = {}, {}
        self.inbox, self.outbox = [], []  # each in order, as on a connection

    def obey(self, message):
        held = list(self.leases.values())
        if isinstance(message, Revoke):
            self.leases.pop(message.lease, None)
            self.parked.pop(message.lease, None)
        elif isinstance(message, Grant):
            is_new = message.lease not in self.leases | self.parked
            refusal = admission.refusal(message, self.gpus[message.gpu_uuid], held) if is_new else None
            if is_new and not refusal:
                self.leases[message.lease] = message
            self.outbox.append(GrantAnswer(message.lease, refusal))
        elif isinstance(message, Resize):
            refusal = "it is not held"
            if message.lease in self.leases:
                resized = replace(self.leases[message.lease], memory=message.memory)
                if not (refusal := admission.resize_refusal(resized, self.gpus[resized.gpu_uuid], held)):
                    self.leases[message.lease] = resized
            self.outbox.append(GrantAnswer(message.lease, refusal))

    def report(self, dice):
        report = Report("host", 1, self.name, list(self.gpus.values()), list(self.leases), PROTOCOL)
        report.parked = dict(self.parked)
        report.limits = {lease: grant.memory for lease, grant in self.leases.items() if grant.memory}
        report.activity = {lease: Activity(idle_seconds=99 * (dice.random() < 0.1)) for lease in self.leases}
        return report


def overfilled(claims, memory, exclusive_allowed=True):
    alone = not any(exclusive for exclusive, _ in claims) or (exclusive_allowed and len(claims) == 1)
    return not alone or sum(size or 0 for _, size in claims) > memory


def flaws_of_the_ledger():
    claims, bounds, in_use = defaultdict(list), {}, Counter()
    for lease in Lease.objects.exclude(state="ended").select_related("session"):
        session = lease.session
        if session.ended_at:
            yield f"{lease} has outlived its session"
        if lease.state != "parked":
            claims[lease.gpu_id, session.allocation_id].append((lease.exclusive, lease.memory))
            in_use[session.user_id] += lease.current and not session.allocation_id
        if session.is_allocation:
            bounds[lease.gpu_id, session.id] = (lease.memory or MEMORY, lease.exclusive)
    for (gpu, allocation), found in claims.items():
        if allocation and (gpu, allocation) not in bounds:
            yield f"a run of {allocation} lies outside it"
        elif overfilled(found, *bounds.get((gpu, allocation), (MEMORY,))):
            yield f"GPU {gpu} is overfilled by {found}"
    if max(in_use.values(), default=0) > QUOTA:
        yield f"a quota is passed: {in_use}"
    waiting = defaultdict(list)
    for gang, size, state in Session.objects.filter(gang__started=False).values_list(
        "gang", "gang__size", "state"
    ):
        waiting[gang, size].append(state)
    for (gang, size), states in waiting.items():
        if not (set(states) in ({"queued"}, {"finished"}) or states == ["offered"] * size):
            yield f"the ranks of job {gang} have parted: {states}"


class Storm:
    port, public_key = 1, new_key()

    def __init__(self, seed):
        self.dice, self.now, self.loss = random.Random(seed), 0.0, 0.0
        self.nodes = {node.key: node for node in map(Node, ("n1", "n2", "n3"))}
        self.users = [User.objects.create(username=name) for name in ("first", "second")]
        self.flaws, self.done = [], Counter()

    async def send(self, key, message):
        if self.dice.random() >= self.loss:
            self.nodes[key].inbox.append(message)

    async def start(self):
        self.controller = Controller(self, Members(), lambda: self.now)
        await self.controller.recover()
        for node in self.nodes.values():
            node.inbox, node.outbox = [], []
            await self.controller.receive(node.key, node.report(self.dice))
        self.network = asyncio.create_task(self.carry())

    async def crash(self):
        """At whatever step each request has got to. Only what was committed is left."""
        others = asyncio.all_tasks() - {asyncio.current_task()}
        # A dead server runs no handlers.
        self.controller.books._commit = lambda prepare: asyncio.sleep(3600)
        while others := {task for task in others if not task.done()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others, timeout=0.01)
            others |= asyncio.all_tasks() - {asyncio.current_task()}

    async def carry(self):
        while True:
            await asyncio.sleep(0.001)
            for node in self.nodes.values():
                while node.inbox and self.dice.random() < 0.8:
                    node.obey(node.inbox.pop(0))
                while node.outbox and self.dice.random() < 0.8:
                    message = node.outbox.pop(0)
                    if self.dice.random() >= self.loss:
                        await self.controller.receive(node.key, message)

    async def pick(self, **such):
        ids = await query(
            lambda: list(Session.objects.filter(state__in=Session.LIVE, **such).values_list("id", "user"))
        )
        if not ids:
            raise PoolError("there is none")
        return self.dice.choice(ids)

    async def run(self, **more):
        dice = self.dice
        wishes = {
            "gpus": dice.choice([1, 1, 1, 2, 3]),
            "memory": dice.choice([None, GIB, 3 * GIB, 5 * GIB]),
            "exclusive": dice.random() < 0.3,
            "policy": dice.choice(["auto", "auto", "local_first"]),
            "local_proof": dice.choice(["n1", "n2", None]),
            "wait": dice.random() < 0.7,
        }
        user = more.pop("user", None) or dice.choice(self.users)
        await self.controller.start_session(user, api.SessionRequest("job", [], PROTOCOL, **wishes | more))

    async def allocate(self):
        await self.run(allocate=True, detach=True)

    async def run_within(self):
        allocation, user = await self.pick(is_allocation=True)
        owner = next(each for each in self.users if each.id == user)
        await self.run(allocation=allocation, user=owner, gpus=1, policy="auto", exclusive=False)

    async def launch(self):
        job, size, user = str(self.dice.random()), self.dice.randint(2, 3), self.dice.choice(self.users)
        for number in self.dice.sample(range(size), size):
            await self.run(user=user, gpus=1, rank=api.Rank(job, number, size))

    async def end(self):
        await self.controller.end_session((await self.pick())[0], api.SessionEnd("finished", 0))

    async def kill(self):
        await self.controller.books.commit(endings.kill, (await self.pick())[0], "killed")

    async def move(self):
        await self.controller.start_move((await self.pick(state="running"))[0], api.MoveRequest(api.ANYWHERE))

    async def resize(self):
        request = api.ResizeRequest(self.dice.randint(1, 8) * GIB)
        await self.controller.resizing.resize((await self.pick(state="running"))[0], request)

    async def resume(self):
        await self.controller.resume((await self.pick(state="parked"))[0], api.ResumeRequest(), True)

    async def exchange(self):
        request = api.PlacementRequest(None, [self.dice.choice(["n2", "n3"])])
        await self.controller.await_placement((await self.pick(state="running"))[0], request)

    async def carry_out(self):
        session, _ = await self.pick(moves__state__in=["pending", "running"])
        for order in await self.controller.orders(session):
            state = self.dice.choice(["done", "done", "failed"])
            if order.kind == "park" and state == "done":
                self.park(await query(lambda order=order: Move.objects.get(id=order.id).source_id))
            await self.controller.record_result(order.id, api.MoveResult(state))

    def park(self, lease):
        for node in self.nodes.values():
            if node.leases.pop(lease, None):
                node.parked[lease] = GIB

    async def disturb_a_node(self):
        node = self.dice.choice(list(self.nodes.values()))
        if self.dice.random() < 0.3:  # it reboots
            node.leases.clear()
        elif node.leases:  # it parks a silent client
            self.park(self.dice.choice(list(node.leases)))

    async def pass_a_second(self):
        self.now += 1
        for node in self.nodes.values():
            node.outbox.append(node.report(self.dice))
        await self.controller.tick()

    async def act(self, deed):
        await asyncio.sleep(self.dice.random() / 200)
        with suppress(PoolError):
            await deed()
            self.done[deed.__name__] += 1

    async def rage(self, rounds):
        usual = [self.run, self.end, self.carry_out, self.pass_a_second] * 3 + [
            self.run,
            self.launch,
            self.move,
            self.resume,
        ]
        rare = [self.allocate, self.run_within, self.kill, self.resize, self.exchange, self.disturb_a_node]
        for _ in range(rounds):
            self.loss = self.dice.choice([0, 0, 0.3])
            tasks = [asyncio.create_task(self.act(deed)) for deed in self.dice.choices(usual + rare, k=6)]
            if self.dice.random() < 0.15:
                await asyncio.wait(tasks, timeout=self.dice.random() / 25)
                await self.crash()
                await self.start()
                self.done["crash"] += 1
            else:
                await asyncio.wait(tasks)
                self.flaws += await self.controller.books.decide(self.differences_from_a_fresh_snapshot)
            self.flaws += [
                repr(task.exception()) for task in tasks if not task.cancelled() and task.exception()
            ]

    def differences_from_a_fresh_snapshot(self, effects, view):
        def gist(snapshot):
            claims = {gpu.id: Counter(gpu.claims) for gpu in snapshot.pool.gpus}
            return (
                claims,
                snapshot.entries,
                snapshot.queue.jobs,
                (snapshot.gathering, snapshot.impatient),
                {u: use for u, use in snapshot.people().held.items() if use.gpus},
            )

        fresh = Snapshot(Readings(), lambda: self.now)
        fresh.refresh(list(view.pool.nodes), list(view.pool.nodes))
        return [
            f"the snapshot has {kept}, not {true}"
            for kept, true in zip(gist(view), gist(fresh), strict=True)
            if kept != true
        ]

    async def calm_down(self):
        self.loss = 0
        for _ in range(6):
            await self.pass_a_second()
            while any(node.inbox or node.outbox for node in self.nodes.values()):
                await asyncio.sleep(0.002)
            await self.controller.books.commit(lambda effects: None)
            await asyncio.sleep(0.005)

    async def disagreements(self):
        kept = await query(
            lambda: dict(Lease.objects.filter(state__in=Lease.KEPT).values_list("id", "memory"))
        )
        listed = {lease for node in self.nodes.values() for lease in node.leases | node.parked}
        offered = await query(Lease.objects.filter(state="offered").count)
        return kept.keys() ^ listed, offered


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(2, 41))]
)
def test_no_gpu_is_granted_beyond_its_capacity_and_no_lease_is_leaked(pool, monkeypatch, seed):
    monkeypatch.setattr(granting, "ANSWER_SECONDS", 0.08)
    monkeypatch.setattr(granting, "REPEAT_SECONDS", 0.03)
    monkeypatch.setattr(controller, "ORDERS_SECONDS", 0)
    monkeypatch.setattr(controller, "REPORT_SECONDS", 0)
    monkeypatch.setattr(dispatching, "_POLL_SECONDS", 0)
    storm = Storm(seed)
    Quota.objects.create(gpus=QUOTA)
    for node in storm.nodes.values():
        assert pool.join(node.name, node.key).status_code == 200

    def checked(change, effects):
        result = transaction.atomic(change)(effects)
        storm.flaws += flaws_of_the_ledger()
        return result

    class CheckedTransactions:
        atomic = staticmethod(lambda change: partial(checked, change))

    monkeypatch.setattr(books, "transaction", CheckedTransactions)

    async def live_through():
        await storm.start()
        for rule in (MakeRoom(name="room", cooldown_seconds=0), ParkIdle(name="idle", minutes=1)):
            await storm.controller.books.commit(rules.add, rule)
        await storm.rage(rounds=40)
        for _ in range(20):  # many jobs are refused, and which ones depends on timing
            if not storm.done["launch"]:
                await storm.rage(rounds=2)
        await storm.calm_down()
        assert await storm.disagreements() == (set(), 0)
        with suppress(PoolError):
            while True:
                await storm.end()
        await storm.calm_down()
        await storm.crash()

    async_to_sync(live_through)()
    assert storm.flaws[:3] == []
    assert not Lease.objects.exclude(state="ended").exists()
    assert [node.leases | node.parked for node in storm.nodes.values()] == [{}] * 3
    assert storm.done["run"] > 10 and storm.done["crash"] and Move.objects.exists()
    assert storm.done["launch"]
