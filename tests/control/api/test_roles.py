import re

import pytest

from gpupool.control.api.routes import api
from tests.control.api.harness import ok, refused

OPEN_TO_ALL = {"tokens", "nodes/join"}  # they take a password or a node token instead
OWN_SIGN_IN = {"tokens/add", "tokens/{token_id}/revoke", "me/password", "sign-in-links"}
OWN_LAYOUT = {"me/layout"}


def routes():
    """Every method and path that is registered."""
    for pattern in api.urls[0]:
        path = re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", str(pattern.pattern))
        for method in ("POST", "PUT", "PATCH", "DELETE"):
            yield method, path


def changes_by(caller, session, move):
    """The answer of each route that takes more than GET."""
    names = {"reference": session, "move_id": move}
    for method, path in set(routes()):
        filled = re.sub(r"{(\w+)}", lambda field: names.get(field[1], "999"), path)
        if path and path not in OPEN_TO_ALL:
            response = caller.client.generic(method, f"/api/{filled}", "{}", "application/json")
            if response.status_code != 405:
                yield path, response


def test_no_route_lets_a_viewer_change_the_pool(viewer, session, running_move):
    answers = dict(changes_by(viewer, session, running_move))
    assert {"sessions", "sessions/{reference}/end", "moves/{move_id}/cancel", "users"} < answers.keys()
    for path in answers.keys() - OWN_SIGN_IN - OWN_LAYOUT:
        assert "a viewer may look" in refused(answers[path], 403), path


def test_no_route_lets_a_stranger_change_the_pool(stranger, session, running_move):
    assert {response.status_code for _, response in changes_by(stranger, session, running_move)} == {401}


def test_a_viewer_sees_everything(viewer, session, running_move):
    assert ok(viewer.get("me")) == {"username": "viewer", "operator": False, "role": "viewer"}
    assert [each["id"] for each in ok(viewer.get("sessions"))] == [session]
    assert viewer.session(session)["user"] == "owner"
    assert viewer.move(running_move)["state"] == "running"
    assert len(viewer.gpu_states()) == 2


def test_a_viewer_in_a_browser_is_one_too(viewer, client, session):
    client.get(ok(viewer.post("sign-in-links"))["link"])
    assert len(ok(client.get("/api/sessions"))) == 1
    assert "a viewer may look" in refused(client.post(f"/api/sessions/{session}/park"), 403)


def test_a_demoted_owner_sees_the_session_to_its_end(operator, owner, session, pending_move):
    ok(operator.post("users/owner/change", role="viewer"))
    refused(owner.run(), 403)
    refused(owner.post(f"sessions/{session}/park"), 403)
    ok(owner.post(f"sessions/{session}/orders"))
    ok(owner.post(f"moves/{pending_move}/progress", phase="copying"))
    ok(owner.post(f"moves/{pending_move}/result", state="done"))
    assert ok(owner.post(f"sessions/{session}/end", state="finished", exit_code=0))["state"] == "finished"


def test_a_demoted_owner_can_wake_a_parked_session(operator, owner, parked):
    ok(operator.post("users/owner/change", role="viewer"))
    assert [move["kind"] for move in ok(owner.post(f"sessions/{parked}/resume"))] == ["resume"]


@pytest.mark.parametrize(
    ("method", "route"),
    [
        *(("post", route) for route in ("users", "users/owner/change", "quotas", "quotas/remove")),
        *(("post", route) for route in ("groups", "groups/lab/change", "groups/lab/remove")),
        *(("post", route) for route in ("node-tokens", "node-tokens/1/revoke", "join-token/replace")),
        *(("get", route) for route in ("node-tokens", "audit", "tokens?all=true")),
    ],
)
def test_what_only_operators_may_do(owner, other, viewer, stranger, method, route):
    for caller, status in ((owner, 403), (other, 403), (viewer, 403), (stranger, 401)):
        refused(getattr(caller, method)(route), status)


def test_a_stranger_reads_nothing(stranger):
    for route in ("users", "groups", "tokens", "quotas", "usage", "address"):
        refused(stranger.get(route), 401)
