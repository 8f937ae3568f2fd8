import pytest
from asgiref.sync import async_to_sync

from gpupool.control import draining, views
from gpupool.wire.nodes import GpuReport, UndrainAttempt
from tests.control.api.harness import GIB, ok, refused


@pytest.mark.parametrize("deed", ["drain", "empty", "undrain"])
def test_only_an_operator_and_only_a_place_that_is_online(
    pool, operator, owner, other, stranger, session, deed
):
    refused(stranger.post(f"gpus/node2/{deed}"), 401)
    for user in (owner, other):
        assert "only an operator" in refused(user.post(f"gpus/node2/{deed}"), 403)
    assert "no node or GPU 'node2:1'" in refused(operator.post(f"gpus/node2:1/{deed}"), 404)
    pool.now += 10
    assert "node2 is offline" in refused(operator.post(f"gpus/node2/{deed}"), 409)
    assert not any(gpu["drained"] for gpu in ok(owner.get("gpus")))


def test_a_drained_gpu_takes_nothing_new_and_is_drained_once_empty(pool, operator, owner, session, node1):
    [gpu] = ok(operator.post("gpus/node2/drain"))
    assert (gpu["state"], gpu["drained"]) == ("shared", True)
    refusal = refused(owner.run(node="node2"), 409)
    assert "node2:0 is drained" in refusal
    assert "`gpupool undrain`" in refusal
    ok(operator.post(f"sessions/{session}/moves", to="*"))
    owner.carry_out(session)
    assert owner.gpu_states() == {"node1:0": "shared", "node2:0": "drained"}
    assert "node2:0 is drained" in refused(owner.post(f"sessions/{session}/moves", to="node2"), 409)

    del pool.agents[next(key for key in pool.agents if key != node1.key)]
    pool.restart()
    assert [(gpu["state"], gpu["drained"]) for gpu in ok(owner.get("gpus"))][1] == ("offline", True)


def test_one_gpu_of_a_node_and_its_return(pool, operator, owner):
    node = pool.add_node("node1", [GpuReport(n, f"GPU-{n}", "Model A", "gpu", GIB) for n in range(2)])
    ok(operator.post("gpus/node1:0/drain"))
    assert owner.gpu_states() == {"node1:0": "drained", "node1:1": "free"}
    first, second = ok(operator.post("gpus/node1/undrain"))
    assert (first["state"], first["undrain"]["state"], second["undrain"]) == ("drained", "testing", None)
    node.change_gpu(drained=False, undrain=UndrainAttempt("1", "failed", "\x1b[2J"))
    assert owner.gpu_states()["node1:0"] == "drained"
    node.change_gpu(drained=False, undrain=UndrainAttempt("1", "passed"))
    assert ok(owner.run())["leases"][0]["gpu"] == "node1:0"


def test_a_listing_that_a_report_overtakes_tells_of_one_moment(pool, operator, node1):
    ok(operator.post("gpus/node1/drain"))
    ok(operator.post("gpus/node1/undrain"))
    taken_before = pool.controller.presence.reports()
    node1.change_gpu(drained=False, undrain=UndrainAttempt("1", "untested", "its node lacks PyCUDA"))
    [gpu] = views.gpus(taken_before)
    assert (gpu.state, gpu.drained, gpu.undrain.state) == ("drained", True, "testing")


def test_a_drain_counts_only_once_its_agent_has_it(operator, node1, monkeypatch):
    monkeypatch.setattr(draining, "ANSWER_SECONDS", 0.05)
    node1.answers = False
    assert "node1 did not confirm the drain" in refused(operator.post("gpus/node1/drain"), 409)
    assert operator.gpu_states() == {"node1:0": "free"}


def test_the_gpus_that_are_being_emptied_are_announced(pool, operator, node1):
    ok(operator.post("gpus/node1/drain"))
    emptying, seen = pool.controller.emptying, []

    async def watch():
        with pool.controller.changes.watch() as watch:
            await emptying.start("node1")
            while not seen or seen[-1]:
                await watch.wait(20)
                seen.append(emptying.gpus)

    async_to_sync(watch)()
    assert (seen[0], seen[-1]) == ({"node1:0"}, set())
