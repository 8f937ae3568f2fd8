import pytest

from gpupool.control.models import Node
from gpupool.scheduling.holds import PATIENCE_SECONDS
from gpupool.wire.nodes import GpuReport
from tests.control.api.harness import GIB, ok, refused


@pytest.fixture(autouse=True)
def nodes(pool):
    def cards(node):
        return [GpuReport(index, f"GPU-{node}-{index}", "Model A", "gpu", 16 * GIB) for index in range(2)]

    return [pool.add_node(name, cards(name)) for name in ("node1", "node2", "Big.lab.test")]


def test_each_vgpu_lies_where_it_is_named_whatever_the_policy(owner, nodes):
    session = owner.start(places=["node2", "node1:1", "node2:0"], policy="local_first")
    assert owner.places(session) == ["node2:1", "node1:1", "node2:0"]
    assert {grant.session for grant in nodes[1].leases.values()} == {session}
    assert all(detail["pinned"] for detail in owner.session(session)["details"])
    assert ok(owner.post(f"sessions/{session}/moves", to="local"))["destination"] == "node1:0"


def test_a_host_goes_by_any_of_its_names(owner):
    Node.objects.filter(name="node1").update(host="192.0.2.7")
    Node.objects.filter(name="node2").update(host="2001:db8::2")
    names = {
        "NODE2:1": "node2:1",
        "node2.example.org.:0": "node2:0",
        "big:1": "Big.lab.test:1",
        "192.0.2.7:1": "node1:1",
        "[2001:DB8::2]:1": "node2:1",
    }
    assert {name: owner.places(owner.start(places=[name]))[0] for name in names} == names
    assert owner.places(owner.start(places=["2001:db8::2"] * 2)) == ["node2:0", "node2:1"]
    assert "no node has" in refused(owner.run(places=["192.0.2"]), 404)


def test_impossible_places_are_refused_at_once(owner, pool):
    pool.add_node("big.other.test")
    for request, status, words in [
        ({"places": ["node9"]}, 404, "no node has the name or address 'node9'"),
        ({"places": ["node2", "node2:7"]}, 404, "there is no GPU node2:7 (node2 has node2:0, node2:1)"),
        ({"places": ["node2:1", "NODE2:1"]}, 409, "node2:1 is named for 2 vGPUs"),
        ({"places": ["node2"] * 3}, 409, "3 GPUs were asked for, but node2 has only 2"),
        ({"places": ["node2", "node2:0", "node2:1"]}, 409, "no GPU besides"),
        ({"places": ["node2:0"], "memory": 17 * GIB}, 409, "no GPU of node2:0 has 17 GiB"),
        ({"places": ["node2"], "direct": True}, 409, "not those of 'node2'"),
        ({"places": ["big"]}, 409, "'big' may be any of Big.lab.test, big.other.test"),
        ({"places": ["node2"], "gpus": 2}, 400, "places were named for 1"),
        ({"places": ["node2"], "node": "node1"}, 400, "Drop --node"),
        ({"places": ["node2"] * 17}, 400, "at most 16"),
    ]:
        assert words in refused(owner.run(wait=True, **request), status)


def test_it_waits_for_the_very_gpus_and_they_are_kept_for_it(owner, other, pool):
    first = other.start(places=["node2:1"], exclusive=True)
    waiting = owner.start(places=["node1:0", "node2:1"], exclusive=True)
    assert owner.session(waiting)["queue"]["reason"] == (
        "node2:1 has no room now (node2:1 is leased exclusively)"
    )
    other.end(other.start(places=["node1:0"]))
    pool.backdate(PATIENCE_SECONDS + 1)
    assert "node1:0 is kept" in refused(other.run(places=["node1:0"]), 409)
    assert other.places(other.start(node="node1")) == ["node1:1"]
    other.end(first)
    pool.tick()
    assert owner.places(waiting) == ["node1:0", "node2:1"]


def test_within_an_allocation_the_order_is_still_the_one_named(owner):
    allocation = owner.start(allocate=True, places=["node1:0", "node2:0"])
    assert owner.places(owner.start(allocation=allocation, places=["node2", "node1"])) == [
        "node2:0",
        "node1:0",
    ]
