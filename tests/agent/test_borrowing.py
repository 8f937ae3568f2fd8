"""A real agent that borrows a stand-in card, with the test in the place of the server and of the hooks."""

import time

import pytest

from gpupool.batch import lending
from gpupool.errors import PoolError
from gpupool.wire.holds import BatchFolder, Hold
from gpupool.wire.nodes import RECLAIMED, Drain, RunSelfTest, Undrain

TAKEN = "the batch system has the GPU"


@pytest.fixture
def folder(tmp_path, controller, monkeypatch):
    monkeypatch.setenv("GPUPOOL_AGENT_SOCKET", str(controller.node.socket))
    return BatchFolder(tmp_path / "run")


@pytest.fixture
def start(controller, card_environment, folder):
    controller.node.env |= card_environment
    return lambda: controller.start("--borrow", "--batch-folder", folder.path)


def sync(folder):
    assert lending.synchronise(folder, [], 0, lambda job: None)


def test_no_lease_is_granted_under_a_hold_or_in_doubt(controller, folder, start):
    assert start().labels == ["borrowed-gpus"]
    assert controller.refusal(controller.new_grant()) == TAKEN
    sync(folder)
    for job in ("1", "2"):
        folder.hold(job, Hold(("0",), time.time() + 3600))
    assert controller.refusal(controller.new_grant()) == TAKEN
    folder.forget("1")
    assert controller.refusal(controller.new_grant()) == TAKEN
    (folder.path / "holds/2").write_text("{")
    assert controller.refusal(controller.new_grant()) == TAKEN
    folder.forget("2")
    grant = controller.new_grant()
    assert controller.refusal(grant) is None

    # The lease has no process, so a prolog that finds no agent cannot know of it.
    controller.report(lambda report: report.leases == [grant.lease])
    controller.node.agent.terminate()
    controller.node.agent.wait()
    lending.take_back(folder, "3", None, 3600)
    report = start()
    assert (report.leases, report.gpus[0].reclaimed) == ([], True)


def test_no_self_test_runs_beside_a_job_and_an_undrain_waits_for_its_end(
    controller, folder, start, condition
):
    uuid = start().gpus[0].uuid
    sync(folder)
    controller.gpu(reclaimed=False)
    condition.write_text("hung")
    controller.send(RunSelfTest(uuid))
    controller.report(lambda report: report.gpus[0].self_test.running)
    lending.take_back(folder, "1", (uuid,), 30)
    assert len(controller.node.processes()) == 1

    condition.write_text("sound")
    controller.send(RunSelfTest(uuid))
    controller.report(lambda report: report.gpus[0].self_test.obstacle == RECLAIMED)
    controller.send(Drain([uuid]))
    controller.gpu(stays_drained=True)
    controller.send(Undrain("first", [uuid]))
    attempt = controller.report(lambda report: report.gpus[0].undrain).gpus[0].undrain
    assert (attempt.state, attempt.reason) == ("testing", RECLAIMED)
    folder.forget("1")
    assert controller.gpu(drained=False).undrain.state == "passed"


def test_a_prolog_fails_beside_an_agent_that_does_not_borrow(controller, folder):
    controller.start(cpu=True)
    with pytest.raises(PoolError, match="Start it with --borrow"):
        lending.take_back(folder, "1", None, 30)
