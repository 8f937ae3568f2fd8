import pytest

from gpupool.control.models import Move
from gpupool.scheduling.holds import PATIENCE_SECONDS
from gpupool.wire.nodes import Activity
from tests.control.api.harness import ok, refused


def names(response):
    return [rule["name"] for rule in ok(response)]


def log(caller):
    return [(each["rule"], each["deed"], each["outcome"]) for each in ok(caller.get("rule-actions"))]


@pytest.fixture
def holder(other, node1, node2):
    return other.start(exclusive=True)


def test_a_session_goes_home_by_itself_and_leaves_its_gpu_to_the_queue(
    pool, owner, other, operator, holder, node2
):
    away, waiting = owner.start(exclusive=True), other.start(exclusive=True)
    node2.activity = dict.fromkeys(node2.leases, Activity(network_share=0.25))
    node2.report()
    other.end(holder)
    [tried] = ok(operator.get("rule-actions/try"))
    assert (tried["outcome"], Move.objects.count()) == ("would", 0)
    pool.tick()
    assert owner.carry_out(away)["max_pause_ms"] == 75_000
    pool.tick()
    assert (owner.places(away), other.places(waiting)) == (["node1:0"], ["node2:0"])
    [action] = ok(owner.get("rule-actions"))
    assert action | {"at": None, "id": None, "move": None} == tried | {
        "outcome": "done",
        "session_name": "job",
    }
    assert action["numbers"] == {"wait_percent": 25, "gain_seconds": 75, "pause_seconds": 0.05}
    assert (owner.move(action["move"])["rule"], log(other)) == ("go-home", [])
    assert owner.session(away)["details"][0]["reason"].startswith(
        "by the rule go-home: node1:0 is free at home"
    )


@pytest.mark.parametrize(
    ("wishes", "moved_to", "goes_home"),
    [
        ({"node": "node2"}, None, False),
        ({"policy": "remote_only"}, "*", False),
        ({}, "node3", False),
        ({}, "*", True),
    ],
)
def test_a_place_that_a_person_chose_is_respected(pool, owner, other, holder, wishes, moved_to, goes_home):
    pool.add_node("node3")
    away = owner.start(**wishes)
    if moved_to:
        ok(owner.post(f"sessions/{away}/moves", to=moved_to))
        owner.carry_out(away)
    other.end(holder)
    pool.backdate(61)
    assert log(owner) == [("go-home", "move", "pending")] * goes_home


@pytest.mark.parametrize("refusing", [True, False])
def test_a_move_that_failed_is_tried_ever_more_seldom_also_after_a_restart(
    pool, owner, other, holder, node1, refusing
):
    away = owner.start()
    other.end(holder)
    node1.refusal = "not today" if refusing else None
    attempts = []
    for wait in (0, 55, 10, 115, 10):
        pool.restart()
        pool.backdate(wait)
        if Move.objects.filter(state="pending"):
            owner.carry_out(away, "failed")
        attempts.append(log(owner).count(("go-home", "move", "failed")))
    assert (attempts, node1.leases) == ([1, 1, 2, 2, 3], {})


def test_a_faulty_gpu_is_drained_and_emptied_until_it_is_undrained(pool, owner, operator, session, node2):
    ok(operator.post("rules", name="sick", kind="health"))
    node2.change_gpu(xid=79)
    pool.tick()
    assert "node2:0 is out of service: it had the Xid error 79" in refused(owner.run(node="node2"), 409)
    owner.carry_out(session)
    pool.tick()
    assert (owner.places(session), node2.gpus[0].drained) == (["node1:0"], True)
    assert log(operator) == [("sick", "withdraw", "done"), ("sick", "move", "done")]
    node2.change_gpu(xid=None, drained=False)
    pool.tick()
    assert (ok(owner.get("gpus"))[1]["withdrawn"], len(log(operator))) == (None, 2)
    ok(owner.run(node="node2"))


def test_a_moments_heat_fires_nothing(pool, operator, node1):
    ok(operator.post("rules", name="sick", kind="health", temperature_c=80))
    for temperature, fired in ((60, 0), (95, 0), (60, 0), (95, 0), (95, 0), (95, 0), (95, 1)):
        pool.now += 2
        node1.change_gpu(temperature_c=temperature)
        pool.tick()
        assert len(log(operator)) == fired


def test_a_guest_is_moved_for_a_local_job_and_an_idle_session_is_parked(
    pool, owner, other, operator, node1, node2
):
    guest = other.start(node="node1", local_proof=None)
    local = owner.start(policy="local_first", exclusive=True)
    ok(operator.post("rules", name="room", kind="make_room"))
    ok(operator.post("rules", name="idle", kind="park_idle", minutes=5))
    pool.tick()
    other.carry_out(guest)
    pool.tick()
    assert (owner.places(local), other.places(guest)) == (["node1:0"], ["node2:0"])
    node2.activity = dict.fromkeys(node2.leases, Activity(idle_seconds=300))
    pool.let_pass(1)
    assert other.carry_out(guest)["kind"] == "park"
    assert log(operator) == [("room", "move", "done"), ("idle", "park", "done")]


def test_operators_create_order_switch_off_and_try_out_rules(pool, owner, other, operator, holder):
    assert names(operator.post("rules", name="hot", kind="health")) == ["go-home", "hot"]
    assert names(operator.post("rules", name="idle", kind="park_idle")) == ["go-home", "hot", "idle"]
    assert "already" in refused(operator.post("rules", name="hot", kind="spread"), 409)
    assert names(operator.post("rules/idle/position", position=1)) == ["idle", "go-home", "hot"]
    assert names(operator.delete("rules/hot")) == names(owner.get("rules")) == ["idle", "go-home"]
    refused(operator.delete("rules/hot"), 404)

    ok(operator.put("rules/go-home", name="go-home", kind="go_home", enabled=False))
    away = owner.start()
    other.end(holder)
    pool.tick()
    assert ok(operator.get("rule-actions/try")) == log(operator) == []
    for tried in (
        operator.get("rule-actions/try?rule=go-home"),
        operator.post("rule-actions/try", name="new", kind="go_home"),
    ):
        assert [(each["session"], each["destination"]) for each in ok(tried)] == [(away, "node1:0")]
    assert (Move.objects.count(), names(owner.get("rules"))) == (0, ["idle", "go-home"])


@pytest.mark.parametrize(("caller", "status"), [("owner", 403), ("viewer", 403), ("stranger", 401)])
def test_nobody_else_changes_them(request, operator, caller, status):
    caller, before, rule = (
        request.getfixturevalue(caller),
        ok(operator.get("rules")),
        {"name": "x", "kind": "spread"},
    )
    for response in (
        caller.post("rules", **rule),
        caller.put("rules/go-home", **rule),
        caller.delete("rules/go-home"),
        caller.post("rules/go-home/position", position=1),
        caller.post("rule-actions/try", **rule),
    ):
        refused(response, status)
    assert ok(operator.get("rules")) == before


def test_a_try_out_shows_others_sessions_so_it_is_not_for_users(owner, viewer):
    refused(owner.get("rule-actions/try"), 403)
    assert ok(viewer.get("rule-actions/try")) == []


@pytest.mark.parametrize(
    ("rule", "field"),
    [
        ({"kind": "teleport"}, "kind"),
        ({"kind": "spread", "load_percent": 101}, "load_percent"),
        ({"kind": "spread", "minutes": 1}, "minutes"),
        ({"kind": "network"}, "wait_percent"),
        ({"kind": "park_idle", "minutes": "soon"}, "minutes"),
        ({"kind": "go_home", "at_once": 0}, "at_once"),
        ({"kind": "go_home", "name": "a/b"}, "name"),
        ({"kind": "go_home", "name": "a\n"}, "name"),
    ],
)
def test_a_bad_rule_names_its_field(operator, rule, field):
    assert field in refused(operator.post("rules", **{"name": "rule"} | rule), 400)
    assert names(operator.get("rules")) == ["go-home"]


def test_sessions_that_come_home_do_not_starve_a_job_that_needs_that_node(pool, owner, other, holder):
    first, second = owner.start(), owner.start()
    local = other.start(policy="local_first", exclusive=True)
    other.end(holder)
    pool.tick()
    owner.carry_out(first)
    pool.backdate(PATIENCE_SECONDS)
    owner.end(first)
    pool.tick()
    assert (other.places(local), owner.session(second)["moves"]) == (["node1:0"], [])


def test_one_hot_reading_after_a_restart_fires_nothing(pool, operator, node1):
    ok(operator.post("rules", name="sick", kind="health"))
    node1.change_gpu(temperature_c=95)
    pool.restart()
    pool.tick()
    assert log(operator) == []
    pool.let_pass(5)
    assert [deed for _, deed, _ in log(operator)] == ["withdraw"]


def test_going_home_comes_before_the_queue_when_a_run_time_is_up(pool, owner, other, node1, node2):
    other.start(allocate=True, detach=True, run_seconds=100)
    away, waiting = owner.start(exclusive=True), other.start(exclusive=True)
    pool.backdate(101)
    owner.carry_out(away)
    pool.tick()
    assert (owner.places(away), other.places(waiting)) == (["node1:0"], ["node2:0"])


def test_a_vgpu_leaves_a_faulty_gpu_while_another_of_its_session_waits_to_resume(
    pool, owner, other, operator, node1, node2
):
    session = owner.start(gpus=2, exclusive=True)
    node2.park()
    other.start(exclusive=True)
    ok(owner.post(f"sessions/{session}/resume", vgpu=1))
    ok(operator.post("rules", name="sick", kind="health"))
    node1.change_gpu(xid=79)
    pool.tick()
    assert [(order["kind"], order["vgpu"]) for order in ok(owner.post(f"sessions/{session}/orders"))] == [
        ("park", 0)
    ]
