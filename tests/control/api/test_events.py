import pytest
from asgiref.sync import async_to_sync
from django.utils import timezone
from msgspec.structs import replace

from gpupool.control.ledger import events
from gpupool.control.roll_call import RECONNECT_SECONDS, RollCall
from gpupool.wire.nodes import GpuReport, SelfTest
from tests.control.api.harness import GIB, new_key, ok, refused


def told(caller, query=""):
    """Oldest first."""
    return [(event["level"], event["text"]) for event in reversed(ok(caller.get(f"events?{query}")))]


def roll_call(pool):
    joined = [agent.name for agent in pool.agents.values()]
    return async_to_sync(RollCall(pool.controller.presence, pool.controller.books, joined).call)


@pytest.mark.parametrize(
    ("end", "event"),
    [
        ({"state": "finished", "exit_code": 0}, ("good", "job finished.")),
        ({"state": "finished", "exit_code": 3}, ("warning", "job ended with exit code 3.")),
        ({"state": "lost", "reason": "its node died."}, ("error", "job was lost: its node died.")),
    ],
)
def test_a_start_and_an_end_are_told_once(owner, session, end, event):
    for _ in range(2):
        ok(owner.post(f"sessions/{session}/end", **end))
    assert told(owner, f"session={session}") == [("info", "job started on node2:0."), event]
    [latest] = ok(owner.get("events?limit=1"))
    assert [latest[field] for field in ("subject", "user", "node")] == ["session", "owner", "node2"]
    assert owner.session(session)["ended_at"] <= latest["at"]


def test_only_a_kill_by_another_is_a_warning(owner, operator, node1):
    for killer in (owner, operator):
        session = owner.start()
        ok(killer.post(f"sessions/{session}/kill"))
        owner.end(session)
    assert told(owner, "subject=session")[1::2] == [
        ("info", "job was killed by owner."),
        ("warning", "job was killed by operator."),
    ]


@pytest.mark.parametrize("lazy", [False, True])
def test_only_a_session_that_has_to_wait_joins_the_queue(pool, owner, node1, lazy):
    started = []
    for name in ("first", "second"):
        started.append(owner.start(name=name, exclusive=True, lazy=lazy))
        ok(owner.post(f"sessions/{started[-1]}/placement"))
    owner.end(started[0])
    pool.tick()
    assert [text for _, text in told(owner, "subject=session")] == [
        "first started on node1:0.",
        "second joined the queue.",
        "first finished.",
        "second started on node1:0.",
    ]


def test_a_move_a_park_and_a_resume(owner, session, running_move, node1):
    ok(owner.post(f"moves/{running_move}/result", state="done", pause_ms=12.3, bytes=2 * GIB))
    ok(owner.post(f"sessions/{session}/park"))
    owner.carry_out(session)
    node1.park()
    ok(owner.post(f"sessions/{session}/resume", to="node2"))
    owner.carry_out(session)
    assert told(owner, "subject=move") == [
        ("good", "job moved from node2:0 to node1:0 (paused for 12 ms, 2 GiB copied)."),
        ("good", "job was parked from node1:0."),
        ("good", "job resumed on node2:0."),
    ]


def test_a_failure_is_a_warning_and_a_cancel_is_not(owner, session, running_move):
    ok(owner.post(f"moves/{running_move}/result", state="failed", reason="no room"))
    [park] = ok(owner.post(f"sessions/{session}/park"))
    ok(owner.post(f"moves/{park['id']}/cancel"))
    ok(owner.post(f"moves/{park['id']}/result", state="failed"))
    ok(owner.post(f"sessions/{session}/park"))
    owner.end(session)
    assert told(owner, "subject=move") == [
        ("warning", "The move of job to node1:0 failed: no room."),
        ("info", "The park of job was cancelled."),
        ("info", "The park of job failed: the session ended before the move did."),
    ]


def test_what_a_rule_does_names_it(pool, owner, operator, session, node2):
    ok(operator.post("rules", name="sick", kind="health"))
    node2.change_gpu(xid=79)
    pool.tick()
    owner.carry_out(session)
    assert [(event["rule"], event["text"]) for event in ok(owner.get("events?limit=2"))] == [
        ("sick", "job moved from node2:0 to node1:0."),
        ("sick", "node2:0 was taken out of service: it had the Xid error 79."),
    ]


def test_gpus_with_the_same_news_share_an_event(pool, operator):
    node = pool.add_node("big", [GpuReport(index, f"GPU-{index}", "A", "gpu", GIB) for index in range(3)])
    ok(operator.post("gpus/big/drain"))
    node.gpus = [replace(gpu, drained=gpu.index == 2) for gpu in node.gpus]
    node.report()
    failed = SelfTest("failed", "a copy came back wrong", timezone.now())
    node.change_gpu(self_test=failed)
    node.change_gpu(self_test=replace(failed, running=True))
    ok(pool.join("big", node.key))
    pool.restart()
    assert told(operator, "node=big") == [
        ("good", "big joined the pool."),
        ("info", "big was drained."),
        ("good", "big:0, big:1 returned to service."),
        ("error", "big:0 failed the self-test: a copy came back wrong."),
    ]


def test_a_node_goes_and_comes_back(pool, operator, node1, node2):
    call = roll_call(pool)
    ok(operator.post("gpus/node2/drain"))
    call()
    pool.now += 10
    call()
    node1.report()
    call()
    call()
    assert told(operator)[3:] == [
        ("warning", "node1 went offline."),
        ("info", "node2 went offline."),
        ("good", "node1 is back online."),
    ]


def test_after_a_restart_only_a_node_that_stayed_away_comes_back(pool, operator, node1, node2):
    pool.controller.presence.forget("node2")
    call = roll_call(pool)
    call()
    pool.now += RECONNECT_SECONDS
    node1.report()
    call()
    node2.report()
    call()
    assert told(operator)[2:] == [("good", "node2 is back online.")]


def test_an_outage_is_one_warning(pool, operator, django_assert_max_num_queries):
    for number in range(8):
        pool.add_node(f"n{number}")
    call = roll_call(pool)
    call()
    pool.now += 10
    with django_assert_max_num_queries(4):
        call()
    [warning] = [text for level, text in told(operator) if level == "warning"]
    assert warning.startswith("8 nodes went offline: n0, n1")
    assert told(operator, "problems=true") == [("warning", warning)]
    assert told(operator, "node=n7")[-1] == ("info", "n7 went offline.")


def test_who_sees_what(owner, other, operator, viewer, stranger, session):
    assert told(owner) == told(operator) == told(viewer)
    assert told(other) == told(owner, "subject=node") == told(owner)[:-1]
    assert told(other, f"session={session}") == []
    refused(stranger.get("events"), 401)


def test_pages_of_the_last_ones(pool, owner, monkeypatch):
    monkeypatch.setattr(events, "KEPT_EVENTS", 3)
    for number in range(5):
        ok(pool.join(f"n{number}", new_key()))
    first = ok(owner.get("events?limit=2"))
    rest = ok(owner.get(f"events?limit=2&before={first[-1]['id']}"))
    assert [[event["node"] for event in page] for page in (first, rest)] == [["n4", "n3"], ["n2"]]


def test_odd_parameters(owner, node1):
    for wrong in ("limit=0", "limit=1001", "limit=x", "before=0", "before=1.5", "subject=gpu"):
        assert f"`{wrong.partition('=')[0]}`" in refused(owner.get(f"events?{wrong}"), 400)
    for unknown in ("session=%00", "node=%ff", f"node={'x' * 5000}"):
        assert told(owner, unknown) == []
    assert len(told(owner, f"before={10**30}&session=&node=")) == 1
