"""Fills the database, starts the server, and plays everybody else until stdin closes."""

import asyncio
import gc
import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import msgspec

from benchmarks.panel import centre, seeding, workload
from benchmarks.panel.agents import Agents
from benchmarks.panel.churn import Churn
from benchmarks.panel.machines import Machine
from benchmarks.panel.messages import Command, Plan, Ready, SetLoad
from benchmarks.panel.polls import Polls
from benchmarks.panel.wrappers import Wrappers
from gpupool.control.database import kept_connections
from gpupool.wire import api
from gpupool.wire.http import ControlPlane
from gpupool.wire.nodes import PROTOCOL

_ONLINE_SECONDS = 120
_STOP_SECONDS = 15


def play(plan: Plan, server_files: int) -> None:
    hosts = centre.hosts(plan.nodes, plan.gpus_each)
    machines = {host.name: Machine(host, number) for number, host in enumerate(hosts)}
    tokens, jobs = seeding.fill(machines, workload.jobs(hosts, plan.sessions))
    with _server(server_files, plan.workers) as (pid, said), kept_connections():
        url, first = said["url"], hosts[0].name
        # Only a join tells where the controller listens.
        join = api.JoinRequest(first, machines[first].public_key.decode(), PROTOCOL)
        controller = ControlPlane(url, said["join_token"]).post("nodes/join", join, api.JoinReply)
        agents = Agents(machines.values(), controller)
        wrappers = Wrappers(url, machines, agents)
        polls = Polls(url, list(jobs)) if plan.polls else None
        users = {user: ControlPlane(url, token) for user, token in tokens.items()}
        churn = Churn(users, hosts, jobs, wrappers, polls.begin if polls else lambda _: None)
        lasting = [each for each, job in jobs.items() if job.fate == "lasting"]
        ready = Ready(url, said["token"], pid, lasting, tokens)
        asyncio.run(_run(ready, machines, agents, wrappers, churn, polls))


@contextmanager
def _server(files: int, workers: int) -> Iterator[tuple[int, dict[str, str]]]:
    """Its pid and its ready line. It starts with the soft limit on open files that it would have had."""
    serve = [
        sys.executable,
        "-m",
        "gpupool.control.serve",
        "--port",
        "0",
        "--sign-in",
        f"--workers={workers}",
    ]
    command = ["sh", "-c", f'ulimit -Sn {files} && exec "$@"', "sh", *serve]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as server:
        try:
            if not (server.stdout and (line := server.stdout.readline())):
                sys.exit("gpupool: the crowd's server did not start.")
            yield server.pid, json.loads(line)
        finally:
            server.terminate()
            try:
                server.wait(_STOP_SECONDS)
            finally:
                server.kill()


async def _run(
    ready: Ready,
    machines: Mapping[str, Machine],
    agents: Agents,
    wrappers: Wrappers,
    churn: Churn,
    polls: Polls | None,
) -> None:
    gc.freeze()  # or a collection here would hold up the answers to grants
    commands = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(commands), sys.stdin
    )
    async with asyncio.TaskGroup() as group:
        parts = agents.run(), wrappers.run(), churn.run(), _say_when_online(ready, machines)
        tasks = [group.create_task(part) for part in (*parts, *([polls.run()] if polls else []))]
        async for line in commands:
            command = msgspec.json.decode(line, type=Command)
            if isinstance(command, SetLoad):
                node, _, index = command.gpu.partition(":")
                machines[node].pin_load(int(index), command.percent)
                agents.report(machines[node])
            else:
                churn.is_on = command.is_on
        for task in tasks:
            task.cancel()


async def _say_when_online(ready: Ready, machines: Mapping[str, Machine]) -> None:
    pool = ControlPlane(ready.url, ready.token)
    expected = sum(not machine.host.is_offline for machine in machines.values())
    async with asyncio.timeout(_ONLINE_SECONDS):
        # Each node that is online lists one set, and that costs the server far less than its GPUs.
        while len(await asyncio.to_thread(pool.get, "libraries", list[api.LibrarySetView])) < expected:
            await asyncio.sleep(0.25)
    print(msgspec.json.encode(ready).decode(), flush=True)
