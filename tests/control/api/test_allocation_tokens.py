import re

import pytest

from gpupool.control.api.routes import api
from gpupool.control.models import ApiToken, Session
from gpupool.control.people import allocation_tokens
from tests.control.api.harness import GIB, Caller, ok, refused
from tests.control.api.test_roles import changes_by


@pytest.fixture
def allocation(operator, node1, node2):
    """An operator's, whose rights its token must not have."""
    return operator.start(allocate=True, detach=True, gpus=2, name="held")


@pytest.fixture
def guest(allocation):
    return Caller(allocation_tokens.issue(Session.objects.get(id=allocation)))


@pytest.fixture
def outside(pool, operator, allocation):
    """The same user's, with the name that the tests' other sessions have."""
    pool.add_node("node3")
    return operator.start()


def test_it_runs_lists_moves_and_ends_programs_within_its_allocation(guest, allocation, outside):
    run = guest.start(gpus=1, node="node2")
    assert guest.session("job")["allocation"] == allocation
    for route in ("sessions", "sessions?all=true"):
        assert [each["id"] for each in ok(guest.get(route))] == [allocation, run]
    refused(guest.post("sessions/job/moves", to="node3"), 404)
    move = ok(guest.post("sessions/job/moves", to="node1"))["id"]
    guest.carry_out(run)
    assert (guest.move(move)["state"], guest.places(run)) == ("done", ["node1:0"])
    assert ok(guest.post("sessions/job/kill"))["id"] == run
    guest.end(run)
    assert guest.session(guest.start(allocation="held"))["allocation"] == allocation


def test_a_name_may_end_like_a_route(guest):
    run = guest.start(name="job/kill")
    assert guest.session("job/kill")["id"] == run


def test_its_ranks_meet_each_other_and_no_others(guest, operator, allocation):
    def rank(caller, number):
        return caller.start(rank={"job": "one name", "number": number, "size": 2})

    outside, second = rank(operator, 0), rank(guest, 1)
    job = guest.session(second)["job"]["id"]
    assert guest.session(job)["id"] == second
    assert [guest.session(each)["state"] for each in (rank(guest, 0), second)] == ["running"] * 2
    assert (job != outside, operator.session(outside)["state"]) == (True, "queued")


def test_it_takes_no_gpu_outside(pool, guest, operator, allocation, outside):
    second = operator.start(allocate=True, detach=True, memory=GIB)
    for request in ({"allocate": True}, {"allocation": second}):
        assert "serves only" in refused(guest.run(**request), 403)
    assert "this run's whole pool" in refused(guest.run(gpus=3), 409)
    assert guest.run(gpus=1, node="node3").status_code in (404, 409)
    assert "priority of at most 0" in refused(guest.run(priority=1), 403)


def test_it_sees_no_other_session(guest, operator, owner, allocation, outside):
    owner.start(exclusive=True)
    operator.start(exclusive=True)
    assert len(ok(operator.get("queue"))) == 2
    assert ok(guest.get("queue")) == []
    for reference in (outside, "job"):
        assert "has no session" in refused(guest.get(f"sessions/{reference}"), 404)
    assert ok(guest.get("me")) == {"username": "operator", "operator": False, "role": "user"}
    assert ok(operator.get("me"))["operator"]


def test_it_reads_only_what_a_run_needs(guest):
    paths = {str(pattern.pattern) for pattern in api.urls[0]} - {""}
    answers = {path: guest.get(re.sub(r"<[^>]*>", "1", path)).status_code for path in paths}
    opened = {path for path, status in answers.items() if status == 200}
    assert opened == {"me", "address", "overview", "gpus", "libraries", "sessions", "queue"}


def test_it_changes_nothing_else(pool, guest, operator, allocation, outside):
    pool.add_node("node4")
    move = ok(operator.post(f"sessions/{outside}/moves", to="node4"))["id"]
    for session in (outside, allocation):
        answers = dict(changes_by(guest, session, move))
        assert {"tokens/add", "sign-in-links", "sessions/{reference}/kill", "users"} < answers.keys()
        del answers["sessions"]
        assert {response.status_code for response in answers.values()} <= {401, 403, 404}
        assert operator.session(session)["state"] in ("running", "moving")
    refused(guest.get(f"moves/{move}"), 404)


def test_it_ends_with_its_allocation(operator, guest, allocation):
    wrapper = ok(guest.run())
    ok(operator.post(f"sessions/{allocation}/kill"))
    assert "its allocation ended" in refused(guest.get("gpus"), 401)
    refused(Caller(wrapper["token"]).post(f"sessions/{wrapper['id']}/orders"), 410)
    assert [token["allocation"] for token in ok(operator.get("tokens"))] == [None]
    refused(operator.post("tokens/add", name="late", allocation=allocation), 409)
    ok(operator.post("tokens/add", name="next"))
    assert not ApiToken.objects.exclude(allocation=None).exists()


def test_its_owner_or_an_operator_makes_lists_and_revokes_it(owner, other, operator, viewer, node1):
    allocation = owner.start(allocate=True, detach=True, name="held")
    made = [
        ok(owner.post("tokens/add", name="vm", allocation="held")),
        ok(operator.post("tokens/add", name="vm", allocation=allocation)),
    ]
    assert [token["allocation"] for token in ok(owner.get("tokens"))] == [None, allocation, allocation]
    for issued in made:
        assert issued["token"] not in str(list(ApiToken.objects.values()))
        assert ok(Caller(issued["token"]).get("me"))["username"] == "owner"
        ok(owner.post(f"tokens/{issued['id']}/revoke"))
        refused(Caller(issued["token"]).get("me"), 401)
    refused(other.post("tokens/add", name="vm", allocation=allocation), 404)
    refused(viewer.post("tokens/add", name="vm", allocation=allocation), 403)
    refused(operator.post("tokens/add", name="vm", allocation=allocation, user="viewer"), 409)
    refused(owner.post("tokens/add", name="vm", allocation=""), 404)
    run = owner.start(allocation=allocation)
    assert "not an allocation" in refused(owner.post("tokens/add", name="vm", allocation=run), 409)
