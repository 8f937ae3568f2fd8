"""The lives of executors, their relays and their transfers."""

import os
import secrets
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
import pytest

from gpupool import native
from gpupool.wire.api import SessionEnd
from gpupool.wire.leases import (
    Alive,
    CloseTransfer,
    Done,
    KeepAlive,
    Opened,
    OpenTransfer,
    Refused,
    Release,
    Reply,
    RunTransfer,
    Sent,
    StartExecutor,
    StopExecutor,
)
from tests.support.pool import is_running, wait_until


def test_a_local_executor_ends_with_its_lifeline(node):
    holder = node.lease()
    name, process, lifeline = holder.start_local_executor()
    assert holder.ask(KeepAlive) == Alive([name])
    assert not node.relays()
    lifeline.close()
    wait_until(lambda: holder.ask(KeepAlive) == Alive([]), "the executor to end")
    assert not is_running(process)


def test_executors_and_relays_get_no_secret(node):
    holder = node.lease()
    holder.ask(StartExecutor, 0)
    (executor,), (relay,) = node.executors(), node.relays()
    for process in (executor, relay):
        shown = " ".join([*process.cmdline(), *process.environ().values()])
        assert node.server.join_token not in shown
        assert holder.lease.secret not in shown
        assert os.getsid(process.pid) == process.pid
    # On the CPU device, an executor starts by running the translator for its own kernels.
    wait_until(lambda: len(node.processes()) == 3, "only the agent, the executor and the relay to run")


@pytest.mark.parametrize("victim", ["executors", "relays"])
def test_an_executor_and_its_relay_end_together(node, victim):
    holder = node.lease()
    started = holder.ask(StartExecutor, 0)
    (relay,) = node.relays()
    assert started.link.host == "127.0.0.1"
    assert set(started.link.ports) == {entry.laddr.port for entry in relay.net_connections()}
    (process,) = getattr(node, victim)()
    # A stopped process cannot end by itself, so the agent has to do it.
    (survivor,) = {*node.executors(), relay} - {process}
    survivor.suspend()
    process.kill()
    wait_until(lambda: not is_running(survivor), "the other to be ended")
    assert holder.ask(KeepAlive) == Alive([])


@pytest.mark.parametrize("cause", ["release", "revoke"])
def test_a_lease_takes_its_processes_with_it(node, cause):
    holder, bystander = node.lease(), node.lease()
    name, process, lifeline = bystander.start_local_executor()
    with lifeline:
        holder.ask(StartExecutor, 0)
        if cause == "release":
            holder.ask(Release)
        else:
            node.server.api.tell(f"sessions/{holder.session}/end", SessionEnd("finished", 0))
        wait_until(lambda: node.executors() == [process] and not node.relays(), "its processes to end")
        assert bystander.ask(KeepAlive) == Alive([name])


def test_the_ledger_holds_the_limit_and_forgets_an_ended_executor(node):
    holder = node.lease(memory=1 << 28)
    name, process, lifeline = holder.start_local_executor()
    slot = int(process.cmdline()[process.cmdline().index("--slot") + 1])
    process.suspend()
    with lifeline, (node.home / f"agent/private/running/{holder.lease.id}.ledger").open("r+b", 0) as ledger:
        assert struct.unpack("<512Q", ledger.read())[0] == 1 << 28
        os.pwrite(ledger.fileno(), struct.pack("<Q", 12345), 8 * slot)
        wait_until(lambda: node.online_gpus()[0]["memory_used"] == 12345, "the memory to be reported")
        assert holder.ask(StopExecutor, name) == Done()
        assert not is_running(process)
        assert os.pread(ledger.fileno(), 8, 8 * slot) == bytes(8)


def open_transfer(holder):
    sender, _, first = holder.start_local_executor()
    receiver, receiving, second = holder.start_local_executor()
    secret = secrets.token_hex(32)
    link = holder.ask(OpenTransfer, receiver, "receive", secret).link
    assert holder.ask(OpenTransfer, sender, "send", secret, link) == Opened(None)
    return (sender, receiver), receiving, (first, second)


def test_a_transfer_runs_between_two_executors(node):
    holder = node.lease()
    (sender, receiver), _, (first, second) = open_transfer(holder)
    with first, second:
        assert isinstance(holder.ask(RunTransfer, receiver), Refused)
        assert isinstance(holder.ask(RunTransfer, sender), Sent)
        assert holder.ask(CloseTransfer, sender) == holder.ask(CloseTransfer, receiver) == Done()
        assert not node.relays()


def test_a_stalled_transfer_blocks_nothing_and_can_be_broken_off(node):
    holder = node.lease()
    (sender, receiver), receiving, (first, second) = open_transfer(holder)
    receiving.suspend()
    with first, second, holder.dial() as waiting:
        for kind, fields in ((RunTransfer, [sender]), (KeepAlive, [])):
            waiting.send(msgspec.json.encode(holder.request(kind, *fields)))
        assert msgspec.json.decode(waiting.recv(), type=Reply) == Alive([sender, receiver])
        assert holder.ask(CloseTransfer, sender) == Done()
        assert isinstance(msgspec.json.decode(waiting.recv(), type=Reply), Refused)
        assert holder.ask(KeepAlive) == Alive([sender, receiver])


def test_no_free_relay_port_leaves_no_executor(new_node):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        holder = new_node.join("--relay-ports", f"{port}-{port}").lease()
        assert "port" in holder.ask(StartExecutor, 0).reason
    wait_until(lambda: len(new_node.processes()) == 1, "the executor to end")
    assert holder.ask(KeepAlive) == Alive([])


def _open_to_all(path: Path) -> bool:
    return all(part.stat().st_mode & 0o001 for part in (path.resolve(), *path.resolve().parents))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change uids")
def test_each_user_gets_a_uid_of_their_own(new_node):
    if not (_open_to_all(native.EXECUTOR) and _open_to_all(Path(sys.executable))):
        pytest.skip("other users cannot run this installation")
    new_node.env.pop("GPUPOOL_CPU_CACHE", None)
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as state:
        Path(state).chmod(0o755)
        holder = new_node.join("--first-uid", 200_000, "--state", state, "--stop-sessions-on-exit").lease()
        started = holder.ask(StartExecutor, 0)
        assert holder.ask(KeepAlive) == Alive([started.executor])
        (executor,), (relay,) = new_node.executors(), new_node.relays()
        (uid,) = {*executor.uids(), *executor.gids(), *relay.uids(), *relay.gids()}
        assert uid > 200_000
        assert Path(executor.environ()["GPUPOOL_CPU_CACHE"]).stat().st_uid == uid
        as_user = {"user": uid, "group": uid, "extra_groups": [], "capture_output": True, "env": {}}
        assert Path(executor.environ()["GPUPOOL_MODULE_CACHE"]).stat().st_uid == uid
        for name in ("keys.json", "record.json"):
            assert b"denied" in subprocess.run(["cat", f"{state}/private/{name}"], **as_user).stderr
        new_node.agent.terminate()
        assert new_node.agent.wait() == 0
        assert not new_node.processes()
