import pytest

from tests.control.api.harness import GIB, ok, refused


def standing(owner, session):
    view = owner.session(session)
    return view["state"], view["vgpus"][0]["gpu"], view["moves"][0]["state"]


def test_done_revokes_the_source(owner, session, running_move, node1, node2):
    move = ok(owner.post(f"moves/{running_move}/result", state="done", pause_ms=12.5, bytes=8 * GIB))
    assert (move["pause_ms"], move["bytes"], move["reason"]) == (12.5, 8 * GIB, None)
    assert standing(owner, session) == ("running", "node1:0", "done")
    assert owner.session(session)["vgpus"][0]["local"] is True
    assert (len(node1.leases), len(node2.leases)) == (1, 0)
    assert ok(owner.post(f"sessions/{session}/moves", to="node2"))["source"] == "node1:0"


def test_failed_revokes_the_destination(owner, session, running_move, node1, node2):
    assert ok(owner.post(f"moves/{running_move}/result", state="failed", reason="no"))["reason"] == "no"
    assert standing(owner, session) == ("running", "node2:0", "failed")
    assert (len(node1.leases), len(node2.leases)) == (0, 1)


@pytest.mark.parametrize("first", ["done", "failed"])
@pytest.mark.parametrize("second", ["done", "failed"])
def test_the_first_result_stands(owner, session, running_move, first, second):
    ok(owner.post(f"moves/{running_move}/result", state=first, bytes=1))
    before = owner.session(session)
    ok(owner.post(f"moves/{running_move}/result", state=second, bytes=2))
    assert owner.session(session) == before


@pytest.mark.parametrize(("caller", "status"), [("operator", 403), ("other", 404), ("stranger", 401)])
def test_only_the_owner_reports(request, owner, session, running_move, caller, status):
    refused(request.getfixturevalue(caller).post(f"moves/{running_move}/result", state="done"), status)
    assert standing(owner, session) == ("moving", "node2:0", "running")


def test_a_move_that_was_never_handed_out_cannot_be_done(owner, session, pending_move):
    assert "never handed out" in refused(owner.post(f"moves/{pending_move}/result", state="done"), 409)
    assert standing(owner, session) == ("running", "node2:0", "pending")


@pytest.mark.parametrize("figures", [{"bytes": -1}, {"bytes": 1 << 70}, {"pause_ms": -1}])
def test_impossible_figures(owner, running_move, figures):
    assert "must be" in refused(owner.post(f"moves/{running_move}/result", state="done", **figures), 400)


@pytest.mark.parametrize(
    ("result", "expected"),
    [("done", ("running", "node1:0", "done")), ("failed", ("lost", "node2:0", "failed"))],
)
def test_when_the_source_goes_the_result_decides(owner, session, running_move, node2, result, expected):
    node2.lose_leases()
    assert standing(owner, session) == ("moving", "node2:0", "running")
    ok(owner.post(f"moves/{running_move}/result", state=result))
    assert standing(owner, session) == expected


@pytest.mark.parametrize(
    ("result", "expected"),
    [("done", ("lost", "node1:0", "done")), ("failed", ("running", "node2:0", "failed"))],
)
def test_when_the_destination_goes_a_late_result_still_counts(
    owner, session, running_move, node1, node2, result, expected
):
    node1.lose_leases()
    assert standing(owner, session) == ("running", "node2:0", "failed")
    ok(owner.post(f"moves/{running_move}/result", state=result))
    assert standing(owner, session) == expected
    assert len(node2.leases) == (result == "failed")


@pytest.mark.parametrize("order", [1, -1])
def test_when_both_go_the_session_is_lost(owner, session, running_move, node1, node2, order):
    for agent in [node1, node2][::order]:
        agent.lose_leases()
    assert standing(owner, session) == ("lost", "node2:0", "failed")


def test_a_result_that_comes_after_the_end_is_recorded(owner, session, running_move):
    ok(owner.post(f"sessions/{session}/end", state="finished", exit_code=0))
    assert ok(owner.post(f"moves/{running_move}/result", state="done"))["reason"] is None
    assert standing(owner, session) == ("finished", "node1:0", "done")
