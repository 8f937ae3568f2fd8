import pytest

from gpupool.control.models import Lease
from tests.control.api.harness import ok, refused


def test_ending_revokes_the_leases_and_forgets_their_secrets(owner, session, node2):
    ended = ok(owner.post(f"sessions/{session}/end", state="finished", exit_code=3))
    assert (ended["state"], ended["exit_code"], ended["vgpus"][0]["gpu"]) == ("finished", 3, "node2:0")
    assert node2.leases == {}
    assert owner.gpu_states()["node2:0"] == "free"
    assert Lease.objects.get().secret == ""


def test_the_first_end_stands(owner, session):
    first = ok(owner.post(f"sessions/{session}/end", state="lost", reason="the relay\ndied"))
    assert (first["state"], first["reason"]) == ("lost", "the relay died")
    assert ok(owner.post(f"sessions/{session}/end", state="finished", exit_code=0)) == first


def test_a_late_end_overrides_lost(owner, session, node2):
    node2.lose_leases()
    assert owner.session(session)["state"] == "lost"
    ended = ok(owner.post(f"sessions/{session}/end", state="finished", exit_code=0))
    assert (ended["state"], ended["exit_code"], ended["reason"]) == ("finished", 0, None)


@pytest.mark.parametrize("stage", ["pending_move", "running_move"])
def test_ending_fails_open_moves(request, owner, session, node1, node2, stage):
    request.getfixturevalue(stage)
    [move] = ok(owner.post(f"sessions/{session}/end", state="finished"))["moves"]
    assert (move["state"], move["reason"]) == ("failed", "the session ended before the move did")
    assert node1.leases == node2.leases == {}


@pytest.mark.parametrize(("caller", "status"), [("operator", 403), ("other", 404), ("stranger", 401)])
def test_only_the_owner_ends_it(request, owner, session, caller, status):
    refused(request.getfixturevalue(caller).post(f"sessions/{session}/end", state="finished"), status)
    assert owner.session(session)["state"] == "running"


@pytest.mark.parametrize("body", [{"state": "running"}, {"state": "finished", "exit_code": 1 << 70}])
def test_a_bad_end(owner, session, body):
    refused(owner.post(f"sessions/{session}/end", **body), 400)
    assert owner.session(session)["state"] == "running"
