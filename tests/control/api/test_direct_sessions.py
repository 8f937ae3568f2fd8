import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from gpupool.control import views
from gpupool.control.ledger.snapshot import rule_of
from gpupool.control.models import Lease, Move, Rule, Session
from gpupool.wire.api import MoveView, VgpuView
from gpupool.wire.nodes import GpuReport
from gpupool.wire.rules import GoHome
from tests.control.api.harness import GIB, ok, refused


def test_it_shares_a_local_gpu_rather_than_take_a_free_remote_one(owner, node1, node2):
    ok(owner.run())
    placement = ok(owner.run(direct=True))
    assert [(lease["gpu"], lease["gpu_uuid"]) for lease in placement["leases"]] == [("node1:0", "GPU-node1")]
    assert owner.session(placement["id"])["direct"]


@pytest.mark.parametrize(
    ("wishes", "words"),
    [
        ({"local_proof": None}, "has none in the pool"),
        ({"node": "node2"}, "not those of 'node2'"),
        ({"policy": "remote_only"}, "remote_only"),
        ({"memory": GIB}, "--memory cannot be enforced"),
        ({"gpus": 2}, "this machine (node1) has only 1"),
    ],
)
def test_what_it_cannot_have_is_refused(owner, node1, node2, wishes, words):
    assert words in refused(owner.run(direct=True, **wishes), 409)
    assert node1.leases == node2.leases == {}


def test_a_cpu_device_will_not_do(pool, owner, node2):
    pool.add_node("node1", [GpuReport(0, "CPU-1", "CPU device", "cpu", GIB)])
    assert "only a CPU device" in refused(owner.run(direct=True), 409)


@pytest.mark.parametrize("caller", ["owner", "operator"])
def test_nobody_can_move_it(request, owner, node1, node2, caller):
    session = ok(owner.run(direct=True, node="node1"))["id"]
    assert "--direct" in refused(
        request.getfixturevalue(caller).post(f"sessions/{session}/moves", to="node2"), 409
    )
    assert node2.leases == {}
    assert "--direct" in refused(request.getfixturevalue(caller).post(f"sessions/{session}/park"), 409)


def test_it_is_lost_for_good_with_any_of_its_leases(pool, owner):
    node = pool.add_node("node1", [GpuReport(n, f"GPU-{n}", "Model A", "gpu", GIB) for n in range(2)])
    session = ok(owner.run(direct=True, gpus=2))["id"]
    node.report()
    node.leases.popitem()
    node.report()
    assert "it is lost" in refused(owner.post(f"sessions/{session}/resume"), 409)


@pytest.mark.django_db(transaction=True)
def test_sessions_and_moves_stored_by_earlier_versions_carry_on():
    old = MigrationExecutor(connection).migrate([("control", "0002_gpu_self_test")]).apps
    user = old.get_model("auth", "User").objects.create(username="owner")

    def store(model, **fields):
        return old.get_model("control", model).objects.create(**fields)

    session = store("Session", id="s", user=user, name="train", command=["train"], state="moving")
    leases = []
    for name in ("away", "home"):
        gpu = store("Gpu", node=store("Node", name=name), uuid=name, index=0, kind="gpu", memory_total=1)
        details = {"vgpu": 0, "exclusive": False, "state": "held", "current": name == "away"}
        leases.append(store("Lease", session=session, gpu=gpu, **details))
    store("Move", id="m", session=session, source=leases[0], destination=leases[1], state="running", bytes=7)
    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes())
    assert list(Session.objects.values_list("name", "command", "direct")) == [("train", ["train"], False)]
    view = views.session("s", views.Progress({}, {}, {}))
    assert (view.state, view.vgpus) == ("moving", [VgpuView("away", "away:0", local=False)])
    fields = ("m", 0, "away:0", "home:0", "running", None, 7, None, "move", "preparing")
    assert view.moves == [MoveView(*fields, created_at=Move.objects.get().created_at)]
    assert [rule_of(row) for row in Rule.objects.all()] == [GoHome(name="go-home")]
    assert (view.details[0].pinned, view.gpus) == (True, 1)
    assert Lease.objects.exclude(used_from=None).get().used_from == view.started_at == view.created_at
    assert [gpu.drained for gpu in views.gpus({})] == [False, False]
