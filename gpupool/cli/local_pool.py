"""A whole pool on this machine: a server and some agents, all on loopback."""

import os
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from gpupool.cli.hosting import ServerReady, only_host, signed_in, start_server
from gpupool.cli.output import complain, say
from gpupool.cli.services import START_SECONDS, Service, stop_all
from gpupool.errors import PoolError
from gpupool.home import agent_sockets, home
from gpupool.wire.api import GpuView
from gpupool.wire.http import ControlPlane
from gpupool_agent.nvml import has_gpu

LOOPBACK = "127.0.0.1"
RETRY_SECONDS = 1
# With these it would join the site's own pool, or send browsers there.
_OF_A_SITES_SERVER = ("GPUPOOL_DATABASE_URL", "GPUPOOL_REDIS_URL", "GPUPOOL_PUBLIC_URL", "GPUPOOL_OIDC_")


def node_names(count: int) -> list[str]:
    return [f"node{number + 1}" for number in range(count)]


@contextmanager
def local_pool(
    nodes: int, cpu: bool, port: int, grace: float, agent_options: Mapping[str, Sequence[str]] | None = None
) -> Iterator["LocalPool"]:
    """Yields once every node's GPUs are listed, with commands under this GPUPOOL_HOME signed in."""
    with only_host(), ExitStack() as stack:
        pool = LocalPool(node_names(nodes), cpu or not has_gpu(), grace, agent_options or {})
        stack.callback(pool.stop)
        pool.start(port)
        if displaced := stack.enter_context(signed_in(pool.api)):
            say(f"Commands use this pool instead of {displaced.url} until it stops.")
        if pool.local_socket not in agent_sockets():
            say("GPUPOOL_AGENT_SOCKET names another agent. Unset it, or node1 is not local to your runs.")
        os.environ["GPUPOOL_AGENT_SOCKET"] = str(pool.local_socket)  # for the runs that this command starts
        yield pool


class LocalPool:
    def __init__(
        self, nodes: list[str], cpu: bool, grace: float, agent_options: Mapping[str, Sequence[str]]
    ) -> None:
        self.nodes = nodes
        self.cpu = cpu
        self._grace = grace
        self._agent_options = agent_options
        self.folder = home() / "up"
        self.local_socket = home() / "agent.sock"
        self._server: Service | None = None
        self._agents: dict[str, Service] = {}
        self._failures: dict[str, str] = {}

    def start(self, port: int) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        for name in ("server", *self.nodes):
            self._log(name).unlink(missing_ok=True)
        self._ready = self._start_server(port, ["--sign-in"])
        self.api = ControlPlane(self._ready.url, self._ready.token or "")
        self.sign_in_link = self._ready.sign_in_link
        self._start_agents(self.nodes)
        self.gpus = self._wait_for_gpus()

    def supervise(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        """Starts again whichever part dies, as a service manager would. Sessions carry on meanwhile."""
        while True:
            time.sleep(0.2)
            meanwhile()
            if self._server and not self._server.alive():
                self._restart(
                    self._server, partial(self._start_server, urlsplit(self.api.url).port or 80, [])
                )
            for node, agent in self._agents.items():
                if not agent.alive():
                    self._restart(agent, partial(self._start_agents, [node]))

    def _restart(self, service: Service, start: Callable[[], object]) -> None:
        """A failure may pass: it needs its former port, which another process can have taken for a while."""
        stop_all([service])
        former_failure = self._failures.pop(service.title, None)
        if former_failure is None:
            complain(f"{service.title} ended unexpectedly, and is being started again. See {service.log}.")
        try:
            start()
        except PoolError as error:
            self._failures[service.title] = str(error)
            if str(error) != former_failure:
                complain(f"{service.title} did not start, and will be tried again: {error}")
            time.sleep(RETRY_SECONDS)

    def stop(self) -> None:
        stop_all(list(self._agents.values()))
        stop_all([self._server] if self._server else [])

    def _log(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def _start_server(self, port: int, options: list[str]) -> ServerReady:
        options = ["--agent-port", "0", *options]
        unset = {name: "" for name in os.environ if name.startswith(_OF_A_SITES_SERVER)}
        self._server = start_server(LOOPBACK, port, options, self._log("server"), **unset)
        if line := self._server.ready_line():
            return msgspec.json.decode(line, type=ServerReady)
        raise self._server.failure()

    def _start_agents(self, nodes: list[str]) -> None:
        for node in nodes:
            # Only node1 listens where clients look for their own machine's agent.
            socket = self.local_socket if node == self.nodes[0] else self.folder / node / "agent.sock"
            command = [
                *("gpupool_agent", "--server", self.api.url, "--name", node),
                *("--listen", LOOPBACK, "--advertise", LOOPBACK, "--port", "0"),
                *("--state", str(self.folder / node), "--socket", str(socket)),
                *("--grace", f"{self._grace:f}", "--stop-sessions-on-exit"),
                *(["--cpu"] if self.cpu else []),
                *self._agent_options.get(node, ()),
            ]
            # Settings meant for a real agent on this machine do not apply to these.
            unwanted = ("GPUPOOL_TOKEN_FILE", "GPUPOOL_FIRST_UID", "GPUPOOL_CPU", "GPUPOOL_CPU_MODEL")
            environment = dict.fromkeys((*unwanted, "GPUPOOL_DATA_INTERFACE", "GPUPOOL_BORROW"), "")
            environment["GPUPOOL_JOIN_TOKEN"] = self._ready.join_token
            title = f"the agent of {node}"
            self._agents[node] = Service(title, command, self._log(node), signal.SIGTERM, environment)
        for node in nodes:
            if not self._agents[node].ready_line():
                raise self._agents[node].failure()

    def _wait_for_gpus(self) -> list[GpuView]:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            listed = self.api.get("gpus", list[GpuView])
            ours = [gpu for gpu in listed if gpu.node in self.nodes and gpu.state != "offline"]
            if {gpu.node for gpu in ours} == set(self.nodes):
                return ours
            time.sleep(0.02)
        raise PoolError(f"the nodes' GPUs were not listed within {START_SECONDS} s. See {self.folder}/*.log.")

    def summary(self) -> str:
        count = f"{len(self.nodes)} nodes" if len(self.nodes) > 1 else "1 node"
        if self.cpu:
            each = len(self.gpus) // len(self.nodes)
            if any(sum(gpu.node == node for gpu in self.gpus) != each for node in self.nodes):
                return f"A pool of {count} is up on this machine, with {len(self.gpus)} CPU devices in all."
            devices = f"{each} CPU devices" if each > 1 else "a CPU device"
            return f"A pool of {count} is up on this machine, with {devices} for each."
        names = ", ".join(gpu.name for gpu in self.gpus if gpu.node == self.nodes[0])
        return f"A pool of {count} is up on this machine, sharing its {names}."
