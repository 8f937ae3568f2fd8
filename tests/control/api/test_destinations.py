import pytest

from gpupool.control.models import Quota
from gpupool.scheduling.holds import PATIENCE_SECONDS
from gpupool.wire.nodes import Activity, GpuReport, Library, LibrarySetReport, SelfTest
from tests.control.api.harness import GIB, ok, refused

KEPT = "is kept for a session that has waited long"


def add_node(pool, name, *cards):
    usual = {"name": "Model A", "kind": "gpu", "memory_total": 16 * GIB}
    return pool.add_node(
        name, [GpuReport(n, f"GPU-{name}-{n}", **(usual | card)) for n, card in enumerate(cards or [{}])]
    )


def forecast(caller, session, vgpu=0):
    return ok(caller.get(f"destinations?session={session}&vgpu={vgpu}"))


def granted(caller, session, to, vgpu):
    """The GPU that a real request gets at once, if any. It is then cancelled."""
    response = caller.post(f"sessions/{session}/moves", to=to, vgpu=vgpu)
    if response.status_code != 200:
        assert response.status_code in (404, 409)
        return None
    ok(caller.post(f"moves/{response.json()['id']}/cancel"))
    return response.json()["destination"] or None


def check_against_real_moves(caller, session, vgpu=0):
    found, gpus = forecast(caller, session, vgpu), list(caller.gpu_states())
    assert sorted([*found["pauses_ms"], *found["obstacles"]]) == ([] if found["refusal"] else sorted(gpus))
    assert {gpu for gpu in gpus if granted(caller, session, gpu, vgpu)} == found["pauses_ms"].keys()
    assert granted(caller, session, "local", vgpu) == found["home"]
    assert bool(found["home"]) != bool(found["home_obstacle"])
    said = [found["refusal"], found["home_obstacle"], *found["obstacles"].values()]
    assert [text for text in said if text and ("`" in text or ". " in text)] == []
    return found


@pytest.fixture
def varied(pool, other):
    """Returns node2, on which sessions can start."""
    gone = add_node(pool, "gone")
    add_node(pool, "node1", {"load_percent": 90}, {}, {"name": "Model B"})
    node2 = add_node(pool, "node2", {}, {})
    failed = SelfTest("failed", "it is wrong")
    add_node(pool, "odd", {"drained": True}, {"mig": True}, {"self_test": failed}, {"outsiders": 1})
    add_node(pool, "old", {"capability": 70})
    for name, wishes in (("taken", {"exclusive": True}), ("tight", {"memory": 14 * GIB})):
        add_node(pool, name)
        other.start(node=name, **wishes)
    del pool.agents[gone.key]
    pool.let_pass(10)
    return node2


@pytest.mark.parametrize("parked", [False, True])
def test_it_says_why_not_at_each_gpu_and_real_moves_agree(owner, varied, parked):
    needs = {"code": [{"file": "job", "machine_code": ["90"]}]}
    session = owner.start(node="node2", memory=4 * GIB, needs=needs)
    if parked:
        varied.park()
    found = check_against_real_moves(owner, session)
    assert found["obstacles"] == {
        "gone:0": "gone is offline",
        "node1:2": "node1:2 is Model B, and a move needs the same model, Model A",
        "odd:0": "odd:0 is drained",
        "odd:1": "odd:1 is split into MIG instances",
        "odd:2": "odd:2 failed its self-test: it is wrong",
        "old:0": "old:0 has compute capability 7.0, and job has only sm_90",
        "taken:0": "taken:0 is leased exclusively",
        "tight:0": "tight:0 has only 2 GiB unreserved",
    } | ({} if parked else {"node2:0": "it is already here"})
    assert found["home"] == "node1:1"


@pytest.mark.parametrize(
    ("wishes", "home_obstacle"),
    [
        ({"exclusive": True, "gpus": 2, "node": "node2"}, None),
        ({"models": ["Model B"]}, "it is already at home"),
        ({"node": "node2", "local_proof": None}, "its machine has no GPU in the pool"),
        ({"node": "node2", "local_proof": "proof of taken"}, "taken:0 is leased exclusively"),
    ],
)
def test_other_sessions_agree_too(owner, varied, wishes, home_obstacle):
    session = owner.start(**wishes)
    found = check_against_real_moves(owner, session, wishes.get("gpus", 1) - 1)
    assert found["home_obstacle"] == home_obstacle


def test_within_an_allocation(pool, owner, node1):
    node2 = add_node(pool, "node2", {}, {}, {})
    allocation = owner.start(allocate=True, detach=True, gpus=2, node="node2")
    session = owner.start(allocation=allocation, gpus=1)
    found = check_against_real_moves(owner, session)
    assert list(found["pauses_ms"]) == ["node2:1"]
    assert found["home_obstacle"] == "node1:0 is outside the session's allocation"
    node2.park()
    assert list(check_against_real_moves(owner, session)["pauses_ms"]) == ["node2:0", "node2:1"]
    assert "it is an allocation" in check_against_real_moves(owner, allocation)["refusal"]


def test_sessions_that_can_go_nowhere(owner, session, running_move):
    direct, queued = owner.start(direct=True), owner.start(exclusive=True)
    for each, why in ((session, "already moving to node1:0"), (direct, "--direct"), (queued, "no GPU yet")):
        assert why in check_against_real_moves(owner, each)["refusal"]
    ok(owner.post(f"sessions/{session}/kill"))
    assert forecast(owner, session)["refusal"] == f"session {session} is being killed"
    owner.end(session)
    assert check_against_real_moves(owner, session)["refusal"] == f"session {session} has ended"


def test_a_gpu_that_is_kept_for_a_parked_session_is_for_it_alone(pool, owner, other, node1, node2):
    waiting, mover = owner.start(node="node1", exclusive=True), owner.start(node="node2")
    node1.park()
    blocker = other.start(node="node1")
    ok(owner.post(f"sessions/{waiting}/resume", to="node1"))
    pool.backdate(PATIENCE_SECONDS)
    assert check_against_real_moves(owner, mover)["obstacles"]["node1:0"] == f"node1:0 {KEPT}"
    other.end(blocker)
    assert check_against_real_moves(owner, waiting)["home"] == "node1:0"


def test_a_parked_vgpu_is_held_to_its_quota(owner, parked):
    Quota.objects.create(gpus=1)
    owner.start()
    assert "is 1 GPU, with 1 in use" in check_against_real_moves(owner, parked)["refusal"]


def test_it_foresees_moves_that_would_be_ordered_but_fail(pool, owner, other, node1, node2):
    for node in (node2, add_node(pool, "alike"), add_node(pool, "far")):
        node.library_sets = [LibrarySetReport("/lib", [Library("cudnn", "9.1.0")])]
    add_node(pool, "full", {"memory_used": 14 * GIB})
    other.start(node="full")
    libraries = [{"name": "cudnn", "version": "9.1.0"}, {"name": "cufft", "version": "12.0.0"}]
    session = owner.start(node="node2", libraries=libraries, unreachable=["far"])
    node2.activity = {lease: Activity(memory=3 * GIB) for lease in node2.leases}
    pool.let_pass(1)
    found = forecast(owner, session)
    assert found["obstacles"] == {
        "node1:0": "node1 lacks cudnn 9.1.0",
        "node2:0": "it is already here",
        "far:0": "far is out of the session's reach",
        "full:0": "full:0 has 2 GiB free of the 3 GiB needed",
    }
    assert (found["home"], found["home_obstacle"]) == (None, "node1 lacks cudnn 9.1.0")
    del pool.agents[node2.key]
    pool.let_pass(10)
    assert forecast(owner, session)["refusal"] == "it lies on node2, which is offline"


def test_the_pause_is_the_one_that_rules_expect(pool, owner, operator, node1, node2):
    add_node(pool, "slow")
    blocker = owner.start(exclusive=True)
    links = [{"node": "slow", "round_trip_ms": 1, "rate": 10**8}]
    session = owner.start(links=links)
    node2.activity = {lease: Activity(memory=10**10) for lease in node2.leases}
    node2.report()
    owner.end(blocker)
    found = forecast(owner, session)
    assert (found["pauses_ms"], found["measured"]) == ({"node1:0": 850, "slow:0": 10050}, False)
    pool.tick()
    [action] = ok(operator.get("rule-actions"))
    assert (action["destination"], action["numbers"]["pause_seconds"]) == ("node1:0", 0.85)

    [order] = ok(owner.post(f"sessions/{session}/orders"))
    ok(owner.post(f"moves/{order['id']}/result", state="done", pause_ms=12.5))
    found = forecast(owner, session)
    assert (found["pauses_ms"], found["measured"]) == ({"node2:0": 12.5, "slow:0": 12.5}, True)
    node1.park(10**9)
    found = forecast(owner, session)
    assert (found["pauses_ms"]["node2:0"], found["measured"]) == (850, False)


def test_it_is_for_whoever_may_see_the_session(owner, operator, viewer, other, stranger, session):
    assert [forecast(each, session)["home"] for each in (owner, operator, viewer)] == ["node1:0"] * 3
    refused(other.get(f"destinations?session={session}"), 404)
    refused(stranger.get(f"destinations?session={session}"), 401)
    for vgpu in (1, -1, 10**30):
        assert "has no vGPU" in refused(owner.get(f"destinations?session={session}&vgpu={vgpu}"), 404)
    refused(owner.get("destinations?session=%00"), 404)
    for wrong in ("", f"?session={session}&vgpu=x"):
        refused(owner.get(f"destinations{wrong}"), 400)
