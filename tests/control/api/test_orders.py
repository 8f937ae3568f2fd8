import asyncio
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.utils import timezone

from gpupool.control import controller
from gpupool.control.models import Move
from gpupool.wire.api import MoveRequest
from tests.control.api.harness import ok, refused


@pytest.fixture
def short_polls(monkeypatch):
    monkeypatch.setattr(controller, "ORDERS_SECONDS", 0.01)


def test_an_order_is_listed_until_its_result_is_in(owner, session, pending_move, node1, short_polls):
    [order] = ok(owner.post(f"sessions/{session}/orders"))
    assert (order["id"], order["vgpu"], order["lease"]["local"]) == (pending_move, 0, True)
    assert order["lease"]["secret"] == node1.leases[order["lease"]["id"]].secret
    assert ok(owner.get(f"moves/{pending_move}"))["state"] == "running"
    assert owner.session(session)["state"] == "moving"

    assert ok(owner.post(f"sessions/{session}/orders")) == [order]
    ok(owner.post(f"moves/{pending_move}/result", state="done"))
    assert ok(owner.post(f"sessions/{session}/orders")) == []


def test_a_waiting_poll_is_woken_by_a_move(pool, session, monkeypatch):
    monkeypatch.setattr(controller, "ORDERS_SECONDS", 3600)

    async def poll_then_move():
        poll = asyncio.create_task(pool.controller.orders(session))
        assert (await asyncio.wait([poll], timeout=0.1))[1], "it did not wait"
        move = await pool.controller.start_move(session, MoveRequest("local"))
        assert [order.id for order in await poll] == [move.id]

    async_to_sync(poll_then_move)()


@pytest.mark.parametrize(("caller", "status"), [("operator", 403), ("other", 404), ("stranger", 401)])
def test_only_the_owner_gets_orders(request, owner, session, pending_move, caller, status):
    refused(request.getfixturevalue(caller).post(f"sessions/{session}/orders"), status)
    assert ok(owner.get(f"moves/{pending_move}"))["state"] == "pending"


def test_an_ended_session_has_none(owner, session):
    ok(owner.post(f"sessions/{session}/end", state="finished"))
    assert "has ended" in refused(owner.post(f"sessions/{session}/orders"), 409)


def age_moves(pool, seconds):
    Move.objects.update(created_at=timezone.now() - timedelta(seconds=seconds))
    async_to_sync(pool.controller.tick)()


def test_a_move_that_nobody_fetches_fails(pool, owner, session, pending_move, node1):
    age_moves(pool, 0)
    assert ok(owner.get(f"moves/{pending_move}"))["state"] == "pending"
    age_moves(pool, 31)
    assert "did not take up the move in 30 s" in ok(owner.get(f"moves/{pending_move}"))["reason"]
    assert node1.leases == {}
    assert owner.session(session)["state"] == "running"


def test_a_running_move_has_no_deadline(pool, owner, running_move, node1):
    age_moves(pool, 86_400)
    assert ok(owner.get(f"moves/{running_move}"))["state"] == "running"
    assert len(node1.leases) == 1


def test_a_move_may_wait_for_the_wrapper_to_finish_another(pool, owner, node1, node2):
    session = ok(owner.run(gpus=2))["id"]
    [first] = ok(owner.post(f"sessions/{session}/park", vgpu=0))
    ok(owner.post(f"sessions/{session}/orders"))
    [second] = ok(owner.post(f"sessions/{session}/park", vgpu=1))
    pool.age_moves(3600)
    ok(owner.post(f"moves/{first['id']}/result", state="done"))
    pool.tick()
    assert owner.move(second["id"])["state"] == "pending"
    pool.age_moves(31)
    assert owner.move(second["id"])["state"] == "failed"
