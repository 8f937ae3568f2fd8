import pytest

from gpupool.control import resuming
from gpupool.control.models import Move
from gpupool.wire.nodes import GpuReport
from tests.control.api.harness import GIB, ok, refused


def resume(caller, session, **request):
    [move] = ok(caller.post(f"sessions/{session}/resume", **request))
    return move


def standing(move):
    return move["state"], move["phase"], move["destination"]


QUEUED = ("pending", "queued", "")


@pytest.fixture
def blockers(other, parked):
    """Sessions that have both GPUs to themselves."""
    return {node: ok(other.run(node=node, exclusive=True))["id"] for node in ("node1", "node2")}


@pytest.mark.parametrize("caller", ["owner", "operator"])
def test_it_comes_back_at_home(request, owner, parked, node1, node2, caller):
    move = resume(request.getfixturevalue(caller), parked)
    assert (move["kind"], *standing(move)) == ("resume", "pending", "preparing", "node1:0")
    assert resume(owner, parked, vgpu=0, to="node2") == move
    assert "already resuming on node1:0" in refused(owner.post(f"sessions/{parked}/moves", to="node2"), 409)
    order = owner.carry_out(parked)
    assert (order["kind"], [order["lease"]["id"]]) == ("resume", list(node1.leases))
    view = owner.session(parked)
    assert (view["state"], view["vgpus"]) == ("running", [{"node": "node1", "gpu": "node1:0", "local": True}])
    assert node2.parked == {}
    assert "is not parked" in refused(owner.post(f"sessions/{parked}/resume"), 409)


@pytest.mark.parametrize(("caller", "status"), [("other", 404), ("stranger", 401)])
def test_others_cannot_resume_it(request, parked, node1, caller, status):
    refused(request.getfixturevalue(caller).post(f"sessions/{parked}/resume"), status)
    assert node1.leases == {}


def test_refusals(pool, owner, parked):
    pool.add_node("odd", [GpuReport(0, "GPU-odd", "Model B", "gpu", GIB)])
    for body, status, reason in [
        ({"to": "node9"}, 404, "no node 'node9'"),
        ({"to": "odd"}, 409, "same GPU model"),
        ({"vgpu": 1}, 404, "no vGPU 1"),
        ({"to": ""}, 400, "NODE:GPU"),
        ({"avoid": ["\n"]}, 400, "`avoid`"),
    ]:
        assert reason in refused(owner.post(f"sessions/{parked}/resume", **body), status)
    assert owner.session(parked)["moves"] == []


def test_after_a_failure_it_is_still_parked_and_can_avoid_that_gpu(owner, parked, node1, node2):
    resume(owner, parked)
    owner.carry_out(parked, "failed")
    assert (owner.session(parked)["state"], node1.leases, len(node2.parked)) == ("parked", {}, 1)
    assert resume(owner, parked, avoid=["node1:0"])["destination"] == "node2:0"


def test_a_move_of_a_parked_vgpu_resumes_it_there(owner, parked):
    move = ok(owner.post(f"sessions/{parked}/moves", to="node2"))
    assert (move["kind"], move["destination"]) == ("resume", "node2:0")


def test_it_waits_for_room_through_a_restart_and_for_ever(pool, owner, other, parked, blockers):
    move = resume(owner, parked)
    assert standing(move) == QUEUED
    assert move["reason"] == "node1:0 is leased exclusively, node2:0 is leased exclusively"
    pool.restart()
    pool.age_moves(86_400)
    aged = owner.move(move["id"])
    assert aged.pop("created_at") < move.pop("created_at")
    assert aged == move
    ok(other.post(f"sessions/{blockers['node2']}/end", state="finished"))
    pool.tick()
    pool.tick()
    assert standing(owner.move(move["id"])) == ("pending", "preparing", "node2:0")
    assert owner.carry_out(parked)["id"] == move["id"]


def test_a_queued_one_can_be_redirected_and_cancelled(pool, owner, other, parked, blockers, node2):
    move = resume(owner, parked)["id"]
    assert resume(owner, parked, to="node2")["id"] == move
    ok(other.post(f"sessions/{blockers['node1']}/end", state="finished"))
    again = resume(owner, parked)
    assert (again["id"], again["reason"]) == (move, "node2:0 is leased exclusively")
    assert ok(owner.post(f"moves/{move}/cancel"))["state"] == "failed"
    assert (owner.session(parked)["state"], len(node2.parked)) == ("parked", 1)


def test_the_oldest_gets_the_memory_that_comes_free(pool, owner, node1):
    sessions = [ok(owner.run())["id"] for _ in range(2)]
    node1.park(size=10 * GIB)
    node1.change_gpu(memory_used=12 * GIB)
    older, newer = (resume(owner, session) for session in reversed(sessions))
    assert older["reason"] == "node1:0 has 4 GiB free of the 10 GiB needed"
    node1.change_gpu(memory_used=0)
    pool.tick()
    assert owner.move(older["id"])["destination"] == "node1:0"
    assert standing(owner.move(newer["id"])) == QUEUED


def test_the_node_that_holds_it_may_be_offline(pool, owner, parked, node1):
    pool.now += 60
    node1.change_gpu(memory_used=16 * GIB)
    assert resume(owner, parked)["reason"] == "node1:0 has 0 B free of the 1 GiB needed, node2:0 is offline"
    node1.change_gpu(memory_used=0)
    assert resume(owner, parked)["destination"] == "node1:0"


def test_agents_that_refuse_are_asked_again_later(pool, owner, parked, node1, node2):
    node1.refusal = node2.refusal = "not now"
    move = resume(owner, parked)
    assert standing(move) == QUEUED
    assert move["reason"] == "node1 refused the lease (not now), node2 refused the lease (not now)"
    node2.refusal = None
    pool.now += resuming.REFUSED_SECONDS
    pool.tick()
    assert owner.move(move["id"])["destination"] == "node2:0"
    assert owner.gpu_states() == {"node1:0": "free", "node2:0": "shared"}


def test_one_that_is_cancelled_while_its_agent_is_asked_leaves_no_lease(pool, owner, parked, node1):
    async def cancel():
        await pool.controller.cancel((await Move.objects.aget()).id)

    pool.before_answering = cancel
    assert standing(resume(owner, parked)) == ("failed", None, "")
    assert (node1.leases, owner.gpu_states()["node1:0"]) == ({}, "free")


def test_an_offer_that_a_stopped_server_left_is_made_again(pool, owner, parked, node1):
    move = resume(owner, parked)["id"]
    Move.objects.update(state=Move.State.QUEUED)
    pool.restart()
    assert (standing(owner.move(move)), node1.leases) == (QUEUED, {})
    pool.tick()
    assert owner.move(move)["destination"] == "node1:0"


def test_its_owner_revives_a_session_whose_unused_lease_ended(owner, operator, session, node2):
    node2.lose_leases()
    assert "it is lost" in refused(operator.post(f"sessions/{session}/resume"), 409)
    resume(owner, session, vgpu=0)
    assert owner.session(session)["state"] == "parked"
    owner.carry_out(session)
    view = owner.session(session)
    assert (view["state"], view["reason"], view["vgpus"][0]["gpu"]) == ("running", None, "node1:0")


@pytest.mark.parametrize("avoid", [[], ["node1:0", "node2:0"]], ids=["granted", "queued"])
def test_a_revived_session_is_lost_again_if_nobody_takes_it_up(pool, owner, session, node1, node2, avoid):
    node2.lose_leases()
    resume(owner, session, avoid=avoid)
    pool.age_moves(20)
    assert owner.session(session)["state"] == "parked"
    pool.age_moves(31)
    assert (owner.session(session)["state"], node1.leases) == ("lost", {})


def test_a_loss_that_the_wrapper_has_reported_is_final(owner, session):
    ok(owner.post(f"sessions/{session}/end", state="lost", reason="its node died"))
    assert "it is lost" in refused(owner.post(f"sessions/{session}/resume"), 409)
