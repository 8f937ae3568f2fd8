from unittest.mock import ANY
from urllib.parse import quote

import pytest

from tests.control.api.harness import ok, refused


def ids(response):
    return [session["id"] for session in ok(response)]


def test_a_session_is_shown_without_its_secrets(owner, operator, session):
    expected = {
        "id": session,
        "name": "job",
        "state": "running",
        "exit_code": None,
        "vgpus": [{"node": "node2", "gpu": "node2:0", "local": False}],
        "moves": [],
        "user": "owner",
        "command": ["./job"],
        "home_node": "node1",
        "reason": None,
        "direct": False,
        "details": [
            {"reason": "a free remote GPU", "exclusive": False, "memory": None, "pinned": True}
            | {"never_home": None, "activity": None}
        ],
        "priority": 0,
        "gpus": 1,
        "is_allocation": False,
        **dict.fromkeys(["queue", "allocation", "deadline", "ended_at", "job"]),
        **dict.fromkeys(["created_at", "started_at"], ANY),
    }
    assert owner.session(session) == operator.session(session) == expected


def test_users_see_their_own_and_operators_all(owner, other, operator, stranger, session):
    second = ok(other.run())["id"]
    assert ids(owner.get("sessions")) == [session]
    assert ids(other.get("sessions?all=true")) == [second]
    assert ids(operator.get("sessions")) == [session, second]
    assert "no session" in refused(other.get(f"sessions/{session}"), 404)
    refused(stranger.get("sessions"), 401)
    refused(stranger.get(f"sessions/{session}"), 401)


def test_ended_sessions_are_listed_only_on_request(owner, session):
    ok(owner.post(f"sessions/{session}/end", state="finished", exit_code=0))
    assert ids(owner.get("sessions")) == []
    assert ids(owner.get("sessions?all=true")) == [session]
    assert "`all` is wrong" in refused(owner.get("sessions?all=perhaps"), 400)


@pytest.mark.parametrize("name", ["a b", "a/b", "a/moves", "/end", "..", "/", "50%2F?#", "<b>é</b>"])
def test_any_printable_name_finds_its_session(owner, node1, node2, name):
    session = ok(owner.run(name=name))["id"]
    assert owner.session(quote(name, safe=""))["id"] == session
    assert ok(owner.post(f"sessions/{quote(name, safe='')}/moves", to="node2"))["state"] == "pending"


def test_a_name_means_the_callers_own_live_session(owner, other, operator, session):
    ok(other.run())
    assert owner.session("job")["id"] == session
    assert "no session" in refused(operator.get("sessions/job"), 404)

    second = ok(owner.run())["id"]
    assert f"named 'job' ({session}, {second})" in refused(owner.get("sessions/job"), 409)
    ok(owner.post(f"sessions/{session}/end", state="finished"))
    assert owner.session("job")["id"] == second
    ok(owner.post(f"sessions/{second}/end", state="finished"))
    assert f"session {second} (job) has ended" in refused(owner.get("sessions/job"), 409)


def test_ended_sessions_are_listed_latest_first_and_found_by_words(owner, other, operator, node1):
    first, second, _ = (ok(owner.run(name=name))["id"] for name in ("Train 100%", "test", "train on"))
    for session in (second, first):
        owner.end(session)

    def listed(caller, parameters=""):
        return [each["id"] for each in ok(caller.get(f"ended-sessions?{parameters}"))]

    assert (listed(owner), listed(operator), listed(other)) == ([first, second], [first, second], [])
    for narrowing in ("limit=1", "search=+OWNER+train", "search=%25", f"search={first}"):
        assert listed(operator, narrowing) == [first]
    for wrong in ("limit=0", "limit=1001", f"search={'x' * 201}"):
        refused(owner.get(f"ended-sessions?{wrong}"), 400)
