import pytest

from tests.control.api.harness import ok, refused


@pytest.mark.parametrize("caller", ["owner", "operator"])
def test_a_pending_move_fails_at_once(request, pending_move, node1, caller):
    move = ok(request.getfixturevalue(caller).post(f"moves/{pending_move}/cancel"))
    assert (move["state"], move["reason"], node1.leases) == ("failed", "it was cancelled", {})


@pytest.mark.parametrize(("caller", "status"), [("other", 404), ("stranger", 401)])
def test_others_cannot_cancel(request, owner, pending_move, caller, status):
    refused(request.getfixturevalue(caller).post(f"moves/{pending_move}/cancel"), status)
    assert owner.move(pending_move)["state"] == "pending"


@pytest.mark.parametrize(("result", "words"), [("done", "is done already"), ("failed", "has failed already")])
def test_a_running_move_is_its_wrappers_to_stop(pool, owner, running_move, node1, result, words):
    assert ok(owner.post(f"moves/{running_move}/cancel"))["state"] == "running"
    pool.restart()
    assert len(node1.leases) == 1
    assert ok(owner.post(f"moves/{running_move}/progress", phase="copying"))["cancel_requested"]
    assert ok(owner.post(f"moves/{running_move}/result", state=result))["state"] == result
    assert words in refused(owner.post(f"moves/{running_move}/cancel"), 409)
