"""Leases across silence, and across restarts of the agent and of the server."""

import json
import signal

import pytest

from gpupool.wire.leases import Alive, Done, KeepAlive, Release, StartExecutor
from tests.agent.harness import Node, Server
from tests.support.pool import is_running, wait_until


def test_only_an_unused_lease_expires(new_node):
    new_node.join("--grace", 2)
    working = new_node.lease()
    name, _, lifeline = working.start_local_executor()
    kept, silent = new_node.lease(), new_node.lease()
    # The silent one is the youngest, so by its end the others would have expired too.
    wait_until(lambda: kept.ask(KeepAlive) and silent.state() == "lost", "the silent lease to expire")
    assert kept.ask(KeepAlive) == Alive([])
    assert working.ask(KeepAlive) == Alive([name])
    lifeline.close()
    wait_until(lambda: working.state() == "lost", "the lease to expire after its executor")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["stop", "crash"])
def test_the_next_agent_adopts_what_runs(new_node, ending):
    holder = new_node.join().lease()
    uuid = new_node.online_gpus()[0]["uuid"]
    remote = holder.ask(StartExecutor, 0).executor
    survivors = [*new_node.executors(), *new_node.relays()]
    _, casualty, lifeline = holder.start_local_executor()
    new_node.agent.send_signal(ending)
    new_node.agent.wait()
    lifeline.close()
    wait_until(lambda: not is_running(casualty), "the local executor to end")

    new_node.join()
    assert holder.ask(KeepAlive) == Alive([remote])
    assert [is_running(process) for process in survivors] == [True, True]
    assert (holder.state(), new_node.online_gpus()[0]["uuid"]) == ("running", uuid)
    assert holder.ask(Release) == Done()
    wait_until(lambda: not any(map(is_running, survivors)), "the adopted processes to end")


def test_a_recorded_pid_that_is_now_another_process_is_left_alone(new_node):
    holder = new_node.join().lease()
    _, executor, lifeline = holder.start_local_executor()
    new_node.agent.kill()
    new_node.agent.wait()
    lifeline.close()
    stranger = new_node.spawn(["sleep", "600"], start_new_session=True)
    record = new_node.home / "agent/private/record.json"
    record.write_text(record.read_text().replace(f'"pid":{executor.pid},', f'"pid":{stranger.pid},'))
    assert f'"pid":{stranger.pid},' in record.read_text()

    new_node.join()
    assert holder.ask(KeepAlive) == Alive([])
    assert holder.ask(Release) == Done()
    assert stranger.poll() is None


def test_a_node_serves_without_its_server_and_finds_it_again(tmp_path):
    with Server(tmp_path / "server") as server, Node(tmp_path / "node", server, "lonely") as node:
        holder = node.join().lease()
        server.shut_down()
        assert holder.ask(KeepAlive) == Alive([])

        node.agent.kill()
        node.agent.wait()
        node.launch()
        assert holder.ask(KeepAlive) == Alive([])

        # The agents' port is a free one, so it changes.
        server.launch(server.port)
        wait_until(node.online_gpus, "the node to be back")
        assert holder.state() == "running"
        assert node.lease().ask(KeepAlive) == Alive([])


def test_a_record_from_before_self_tests_opens(new_node):
    holder = new_node.join().lease()
    new_node.agent.terminate()
    new_node.agent.wait()
    (path,) = new_node.home.rglob("record.json")
    record = json.loads(path.read_text())
    del record["failed_self_tests"]
    path.write_text(json.dumps(record))
    new_node.join()
    assert holder.ask(KeepAlive) == Alive([])
