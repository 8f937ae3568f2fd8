import pytest
from asgiref.sync import async_to_sync
from django.contrib.auth.models import User

from gpupool.control.ledger import grants, queueing
from gpupool.control.models import Move
from gpupool.wire.api import MoveRequest, SessionEnd
from gpupool.wire.nodes import GpuReport
from tests.control.api.harness import GIB, ok, refused


@pytest.mark.parametrize("caller", ["owner", "operator"])
def test_a_move_leases_its_destination_and_waits(request, owner, session, node1, node2, caller):
    move = ok(request.getfixturevalue(caller).post(f"sessions/{session}/moves", to="local"))
    assert move == {
        "id": move["id"],
        "vgpu": 0,
        "source": "node2:0",
        "destination": "node1:0",
        "state": "pending",
        "pause_ms": None,
        "bytes": None,
        "reason": None,
        "kind": "move",
        "phase": "preparing",
        "cancel_requested": False,
        "rule": None,
        "created_at": Move.objects.get().created_at.isoformat().replace("+00:00", "Z"),
        **dict.fromkeys(["bytes_total", "rate", "estimated_pause_ms", "duration_ms"]),
    }
    [grant] = node1.leases.values()
    assert grant.user_id == User.objects.get(username="owner").id
    assert owner.session(session)["vgpus"][0]["gpu"] == "node2:0"


@pytest.mark.parametrize(("caller", "status"), [("other", 404), ("stranger", 401)])
def test_others_cannot_move_it(request, session, node1, caller, status):
    refused(request.getfixturevalue(caller).post(f"sessions/{session}/moves", to="local"), status)
    assert node1.leases == {}


@pytest.mark.parametrize(
    ("caller", "status"), [("owner", 200), ("operator", 200), ("other", 404), ("stranger", 401)]
)
def test_who_may_watch_a_move(request, pending_move, caller, status):
    assert request.getfixturevalue(caller).get(f"moves/{pending_move}").status_code == status


def test_the_destination_gets_the_same_claim(owner, node1, node2):
    ok(owner.run(node="node2", exclusive=True, memory=GIB))
    ok(owner.post("sessions/job/moves", to="node1:0"))
    [grant] = node1.leases.values()
    assert (grant.exclusive, grant.memory) == (True, GIB)


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        ({"to": "node2"}, 409, "already on node2:0"),
        ({"to": "node9"}, 404, "no node 'node9'"),
        ({"to": "node1:4"}, 404, "no GPU 'node1:4'"),
        ({"to": "odd"}, 409, "same GPU model"),
        ({"to": "local", "vgpu": 1}, 404, "no vGPU 1 (it has only vGPU 0)"),
        ({"to": "local", "vgpu": -1}, 404, "no vGPU -1"),
        ({"to": ""}, 400, "local, NODE or NODE:GPU"),
        ({"to": "local", "max_pause_ms": -1}, 400, "`max_pause_ms` must be a duration"),
    ],
)
def test_refusals(pool, owner, session, body, status, reason):
    pool.add_node("odd", [GpuReport(0, "GPU-odd", "Model B", "gpu", GIB)])
    assert reason in refused(owner.post(f"sessions/{session}/moves", **body), status)
    assert owner.session(session)["moves"] == []


def test_a_session_with_no_home(owner, node1):
    ok(owner.run(local_proof=None))
    assert "its machine was not a node" in refused(owner.post("sessions/job/moves", to="local"), 409)


def test_one_move_at_a_time_for_each_vgpu(pool, owner, node1, node2):
    ok(owner.run(gpus=2))
    pool.add_node("node3")
    ok(owner.post("sessions/job/moves", to="node3", vgpu=1))
    assert "already moving to node3:0" in refused(owner.post("sessions/job/moves", to="local", vgpu=1), 409)
    assert ok(owner.post("sessions/job/moves", to="node2", vgpu=0))["state"] == "pending"


def test_an_ended_session(owner, session):
    ok(owner.post(f"sessions/{session}/end", state="finished"))
    assert "has ended" in refused(owner.post(f"sessions/{session}/moves", to="local"), 409)


def test_a_refused_destination_leaves_the_session_as_it_was(owner, session, node1, node2):
    before = owner.session(session)
    node1.refusal = "no"
    assert "node1 refused" in refused(owner.post(f"sessions/{session}/moves", to="local"), 409)
    assert owner.session(session) == before
    assert owner.gpu_states() == {"node1:0": "free", "node2:0": "shared"}


def test_a_session_that_ends_while_the_destination_is_asked(pool, owner, session, node1):
    pool.before_answering = lambda: pool.controller.end_session(session, SessionEnd("finished", 0))
    assert "has ended" in refused(owner.post(f"sessions/{session}/moves", to="local"), 409)
    assert node1.leases == {}
    assert owner.session(session)["moves"] == []


def test_the_order_carries_the_limit_and_the_switch(owner, session):
    ok(owner.post(f"sessions/{session}/moves", to="local", max_pause_ms=50, copy_all=True))
    order = owner.carry_out(session)
    assert (order["kind"], order["max_pause_ms"], order["copy_all"]) == ("move", 50, True)


def test_taking_back_a_moves_offer_leaves_alone_the_sessions_next_placement(pool, owner, node1, node2):
    session = ok(owner.run(policy="remote_only"))["id"]
    pool.add_node("node3")
    books = pool.controller.books
    decide, commit = async_to_sync(books.decide), async_to_sync(books.commit)
    of_the_move = decide(grants.offer_move, session, MoveRequest("node1"))
    assert decide(queueing.ask_again, session, ["node2"])
    of_the_session = decide(queueing.offer_next)
    commit(grants.withdraw, of_the_move, "the session was placed again")
    assert decide(queueing.offer_next) is None
    commit(grants.confirm, of_the_session)
    assert owner.places(session) == ["node3:0"]
