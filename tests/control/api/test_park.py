import pytest

from tests.control.api.harness import GIB, ok, refused


@pytest.mark.parametrize("caller", ["owner", "operator"])
def test_a_park_frees_the_gpu_and_keeps_the_lease(request, owner, session, node2, caller):
    [move] = ok(request.getfixturevalue(caller).post(f"sessions/{session}/park", copy_all=True))
    assert (move["kind"], move["state"], move["destination"]) == ("park", "pending", "")
    order = owner.carry_out(session)
    assert (order["kind"], order["lease"], order["copy_all"]) == ("park", None, True)
    for report in (node2.report, node2.park):  # the first is stale
        report()
        [view] = ok(owner.get("sessions"))
        assert view["state"] == "parked"
        assert view["vgpus"] == [{"node": "node2", "gpu": "node2:0", "local": False, "parked": True}]
        assert owner.gpu_states()["node2:0"] == "free"
    assert len(node2.parked) == 1
    assert "parked already" in refused(owner.post(f"sessions/{session}/park"), 409)
    ok(owner.run(node="node2", exclusive=True))


@pytest.mark.parametrize(("caller", "status"), [("other", 404), ("stranger", 401)])
def test_others_cannot_park_it(request, owner, session, caller, status):
    refused(request.getfixturevalue(caller).post(f"sessions/{session}/park"), status)
    assert owner.session(session)["moves"] == []


def test_a_failed_park_changes_nothing(owner, session, node2):
    ok(owner.post(f"sessions/{session}/park"))
    owner.carry_out(session, "failed")
    assert (owner.session(session)["state"], len(node2.leases)) == ("running", 1)


def test_each_vgpu_has_one_move_of_any_kind(owner, node1, node2):
    ok(owner.run(gpus=2))
    assert "no vGPU 2" in refused(owner.post("sessions/job/park", vgpu=2), 404)
    ok(owner.post("sessions/job/park", vgpu=1))
    assert "already being parked" in refused(owner.post("sessions/job/park"), 409)
    assert "already being parked" in refused(owner.post("sessions/job/moves", to="local", vgpu=1), 409)
    owner.carry_out("job")
    assert [move["vgpu"] for move in ok(owner.post("sessions/job/park"))] == [0]


def test_a_parked_session_outlives_restarts_and_can_be_ended(pool, owner, parked, node2):
    pool.restart()
    assert (owner.session(parked)["state"], len(node2.parked)) == ("parked", 1)
    kept = dict(node2.parked)
    ok(owner.post(f"sessions/{parked}/end", state="finished"))
    assert node2.parked == {}
    node2.parked = kept  # as if it had missed that
    node2.report()
    assert node2.parked == {}


def test_a_parked_lease_that_has_expired_loses_the_session(owner, parked, node2):
    node2.parked.clear()
    node2.report()
    assert owner.session(parked)["state"] == "lost"


def test_a_report_with_an_impossible_size_is_ignored(owner, session, node2):
    node2.park(size=-1)
    assert owner.session(session)["state"] == "running"


def test_a_running_park_fails_with_its_lease(owner, session, node2):
    ok(owner.post(f"sessions/{session}/park"))
    ok(owner.post(f"sessions/{session}/orders"))
    node2.lose_leases()
    view = owner.session(session)
    assert (view["state"], view["moves"][0]["state"]) == ("lost", "failed")


def test_the_agents_word_ends_a_park_whose_wrapper_is_silent(pool, owner, session, node2):
    [move] = ok(owner.post(f"sessions/{session}/park"))
    ok(owner.post(f"sessions/{session}/orders"))
    pool.age_moves(3600)
    node2.park()
    pool.tick()
    assert owner.move(move["id"])["state"] == "running"
    pool.age_moves(31)
    assert (owner.session(session)["state"], owner.move(move["id"])["state"]) == ("parked", "done")
    assert ok(owner.post(f"moves/{move['id']}/result", state="done", bytes=GIB))["bytes"] == GIB


def test_an_agents_park_overtakes_a_move_that_was_not_fetched(owner, session, pending_move, node1, node2):
    node2.park()
    assert "parked before the move began" in owner.move(pending_move)["reason"]
    assert (owner.session(session)["state"], node1.leases) == ("parked", {})


@pytest.mark.parametrize(("result", "holder"), [("done", "node1"), ("failed", "node2")])
def test_when_both_ends_of_a_move_are_parked_its_result_decides(
    owner, session, running_move, node1, node2, result, holder
):
    node1.park()
    node2.park()
    assert len(node1.parked) == len(node2.parked) == 1
    ok(owner.post(f"moves/{running_move}/result", state=result))
    view = owner.session(session)
    assert (view["state"], view["vgpus"][0]["node"]) == ("parked", holder)
    assert [agent.name for agent in (node1, node2) if agent.parked] == [holder]
