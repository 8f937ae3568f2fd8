import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from prometheus_client.parser import text_string_to_metric_families

from gpupool.wire.nodes import GpuReport
from tests.control.api.harness import GIB, ok, refused


def scrape(caller, query=""):
    """By name without `gpupool_`, and then the labels' values in the order of their names."""
    response = caller.get(f"metrics{query}")
    assert response["Content-Type"].startswith("text/plain; version=0.0.4")
    samples = [
        (
            (each.name.removeprefix("gpupool_"), *(each.labels[name] for name in sorted(each.labels))),
            each.value,
        )
        for family in text_string_to_metric_families(response.content.decode())
        for each in family.samples
    ]
    assert len(dict(samples)) == len(samples)
    return dict(samples)


def test_a_viewer_or_an_operator_scrapes(viewer, operator, owner, stranger):
    assert scrape(viewer) == scrape(operator)
    assert scrape(viewer)["sessions", "running"] == 0
    assert "viewer's token" in refused(owner.get("metrics"), 403)
    refused(stranger.get("metrics"), 401)


def test_gpus_and_nodes(pool, viewer, owner, node1):
    model = 'A "big"\\ö'
    del pool.agents[node1.key]
    pool.let_pass(10)
    hot = GpuReport(0, "hot", model, "gpu", 4 * GIB, GIB, 37, 81, 250.5, xid=79)
    pool.add_node("node2", [hot, GpuReport(1, "idle", model, "gpu", 4 * GIB, 0, 0, drained=True)])
    found = scrape(viewer)
    assert {key[1:]: value for key, value in found.items() if key[0] == "gpus" and value} == {
        ("gpu", "Model A", "offline"): 1,
        ("gpu", model, "free"): 1,
        ("gpu", model, "drained"): 1,
    }
    assert {key[0]: value for key, value in found.items() if key[1:] == ("node2:0", "node2")} == {
        "gpu_memory_total_bytes": 4 * GIB,
        "gpu_memory_used_bytes": GIB,
        "gpu_load_ratio": 0.37,
        "gpu_temperature_celsius": 81,
        "gpu_power_watts": 250.5,
        "gpu_xid": 79,
    }
    assert found["gpu_load_ratio", "node2:1", "node2"] == 0
    assert found["gpu_info", "node2:1", "gpu", model, "node2", "drained", "idle"] == 1
    assert {key[0] for key in found if "node1:0" in key} == {"gpu_info", "gpu_memory_total_bytes"}
    assert [found["node_up", node] for node in ("node1", "node2")] == [0, 1]
    assert [found["nodes", state] for state in ("online", "offline")] == [1, 1]
    brief = scrape(viewer, "?each_gpu=false")
    assert brief == {key: value for key, value in found.items() if not key[0].startswith("gpu_")}


def test_sessions_and_the_queue_add_no_series(pool, viewer, owner, node1, node2):
    empty = scrape(viewer, "?each_gpu=false")
    owner.end(owner.start())
    owner.start(exclusive=True, gpus=2)
    owner.start(lazy=True)
    owner.start(gpus=2)
    pool.backdate(100)
    owner.start()
    found = scrape(viewer, "?each_gpu=false")
    assert found.keys() == empty.keys()
    assert [found["sessions", state] for state in ("finished", "running", "queued", "lost")] == [1, 2, 2, 0]
    assert (found["accepted_sessions_total",], found["queue_wanted_gpus",]) == (5, 3)
    assert found["queue_longest_wait_seconds",] >= 100


def test_moves_are_counted_across_a_restart(pool, viewer, owner, session):
    for to, state, pause_ms in (("node1", "done", 20), ("node2", "failed", 5), ("node2", "done", 2000)):
        move = ok(owner.post(f"sessions/{session}/moves", to=to))["id"]
        ok(owner.post(f"sessions/{session}/orders"))
        ok(owner.post(f"moves/{move}/result", state=state, pause_ms=pause_ms, bytes=GIB))
    ok(owner.post(f"sessions/{session}/park"))
    found = scrape(viewer)
    assert [found["moves", *key] for key in (("move", "failed"), ("park", "pending"))] == [1, 1]
    assert (found["done_moves_total", "move"], found["moved_bytes_total", "move"]) == (2, 2 * GIB)
    buckets = [found["move_pause_seconds_bucket", bound] for bound in ("0.01", "0.03", "1.0", "3.0", "+Inf")]
    assert (buckets, found["move_pause_seconds_sum",]) == ([0, 1, 1, 2, 2], pytest.approx(2.02))
    pool.restart()
    assert scrape(viewer) == found


def test_a_larger_pool_takes_no_more_queries(pool, viewer, owner, session):
    def queries():
        with CaptureQueriesContext(connection) as made:
            scrape(viewer)
        return len(made)

    queries()  # notes the token's use
    few = queries()
    for number in range(3, 6):
        owner.start(node=pool.add_node(f"node{number}").name)
    assert queries() == few > 0
