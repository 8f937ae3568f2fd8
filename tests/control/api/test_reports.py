from asgiref.sync import async_to_sync

from gpupool.control import granting
from gpupool.control.models import Move, Session
from tests.control.api.harness import ok


def test_a_session_is_lost_once_its_agents_have_dropped_all_its_leases(owner, node1, node2):
    session = ok(owner.run(gpus=2))["id"]
    node2.lose_leases()
    view = owner.session(session)
    assert (view["state"], [vgpu.get("parked") for vgpu in view["vgpus"]]) == ("parked", [None, True])
    assert len(node1.leases) == 1
    node1.lose_leases()
    view = owner.session(session)
    assert view["state"] == "lost"
    assert "its lease on node1:0 ended" in view["reason"]


def test_a_report_from_before_the_grant_loses_nothing(pool, owner, session, node2):
    node2.leases.clear()
    node2.report()
    assert owner.session(session)["state"] == "running"
    pool.now += granting.UNLISTED_SECONDS
    node2.report()
    assert owner.session(session)["state"] == "lost"


def test_a_silent_node_keeps_its_sessions(pool, owner, session, node2):
    pool.now += 86_400
    async_to_sync(pool.controller.tick)()
    assert owner.session(session)["state"] == "running"
    node2.report()
    assert owner.gpu_states()["node2:0"] == "shared"


def test_leases_that_have_ended_here_are_revoked_again(owner, session, node2):
    missed = dict(node2.leases)
    ok(owner.post(f"sessions/{session}/end", state="finished"))
    node2.leases = {**missed, "never-granted": None}
    node2.report()
    assert node2.leases == {}


def test_a_node_says_nothing_about_the_leases_of_another(owner, session, node1, node2):
    node2.report()
    node1.leases = dict(node2.leases)
    node1.lose_leases()
    assert owner.session(session)["state"] == "running"
    assert len(node2.leases) == 1


def test_losing_the_source_of_a_move_that_was_not_fetched_loses_the_session(
    owner, session, pending_move, node1, node2
):
    node2.lose_leases()
    assert owner.session(session)["state"] == "lost"
    assert node1.leases == {}


def test_offers_that_a_stopped_server_left_are_withdrawn(pool, owner, session, pending_move, node1):
    unanswered = ok(owner.run())["id"]
    Session.objects.filter(id=unanswered).update(state=Session.State.GRANTING)
    Move.objects.update(state=Move.State.GRANTING)
    async_to_sync(pool.controller.recover)()
    node1.report()
    assert node1.leases == {}
    assert [(view["id"], view["moves"]) for view in ok(owner.get("sessions?all=true"))] == [(session, [])]
