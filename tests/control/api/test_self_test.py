from datetime import UTC, datetime

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from msgspec.structs import replace

from gpupool.control import views
from gpupool.wire.nodes import MAX_REASON, SelfTest
from tests.control.api.harness import ok, refused

NOON = datetime(2026, 1, 2, 12, tzinfo=UTC)
FAILED = SelfTest("failed", "a bit is stuck", NOON)


def report(agent, self_test):
    agent.gpus = [replace(agent.gpus[0], self_test=self_test)]
    agent.report()


def test_only_an_operator_runs_it(operator, owner, stranger, node1, node2):
    refused(stranger.post("gpus/node2:0/self-test"), 401)
    assert "only an operator" in refused(owner.post("gpus/node2:0/self-test"), 403)
    assert node2.asked_to_test == []
    assert ok(operator.post("gpus/node2:0/self-test"))["id"] == "node2:0"
    assert (node1.asked_to_test, node2.asked_to_test) == ([], ["GPU-node2"])


def test_the_gpu_must_exist_and_be_online(pool, operator, node1):
    assert "there is no GPU 'node1:1'" in refused(operator.post("gpus/node1:1/self-test"), 404)
    pool.now += 10
    assert "node1 is offline" in refused(operator.post("gpus/node1:0/self-test"), 409)


def test_a_failed_gpu_gets_no_new_lease_until_it_passes(owner, node1, node2, session):
    report(node1, FAILED)
    assert owner.gpu_states() == {"node1:0": "failed", "node2:0": "shared"}
    assert ok(owner.run())["leases"][0]["node"] == "node2"
    for refusal in (
        owner.run(node="node1"),
        owner.run(gpus=2),
        owner.post(f"sessions/{session}/moves", to="local"),
    ):
        assert refused(refusal, 409).startswith(
            "node1:0 failed its self-test: a bit is stuck. Use another GPU"
        )
    report(node1, SelfTest("passed", at=NOON))
    assert ok(owner.run())["leases"][0]["node"] == "node1"


def test_a_session_on_a_gpu_that_fails_carries_on_and_may_leave(owner, node2, session):
    report(node2, FAILED)
    assert owner.session(session)["state"] == "running"
    ok(owner.post(f"sessions/{session}/moves", to="local"))


@pytest.mark.parametrize("test", [SelfTest("testing", running=True), SelfTest(obstacle="out of memory")])
def test_a_gpu_with_no_verdict_is_leased(owner, node1, test):
    report(node1, test)
    ok(owner.run())


@pytest.mark.parametrize(
    ("test", "state"),
    [
        (FAILED, "failed"),
        (SelfTest("testing", at=NOON, running=True), "passed"),
        (SelfTest("testing", running=True), "not_tested"),
    ],
)
def test_an_offline_gpu_shows_its_last_verdict(pool, owner, node1, test, state):
    report(node1, test)
    pool.now += 10
    [gpu] = ok(owner.get("gpus"))
    shown = gpu["self_test"]
    assert (gpu["state"], shown["state"], shown["running"]) == ("offline", state, False)
    assert (shown["reason"], shown["at"]) == (test.reason, test.at and "2026-01-02T12:00:00Z")


@pytest.mark.parametrize("test", [SelfTest("failed", "a\nb"), SelfTest(obstacle="a" * (MAX_REASON + 1))])
def test_a_flawed_report_is_ignored(owner, node1, test):
    report(node1, test)
    [gpu] = ok(owner.get("gpus"))
    assert (gpu["self_test"]["reason"], gpu["self_test"]["obstacle"]) == (None, None)


@pytest.mark.django_db(transaction=True)
def test_gpus_stored_before_there_were_self_tests_are_not_tested():
    old = MigrationExecutor(connection).migrate([("control", "0001_initial")]).apps
    node = old.get_model("control", "Node").objects.create(name="node1")
    old.get_model("control", "Gpu").objects.create(node=node, uuid="a", index=0, kind="gpu", memory_total=1)
    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes())
    assert [gpu.self_test for gpu in views.gpus({})] == [SelfTest()]
