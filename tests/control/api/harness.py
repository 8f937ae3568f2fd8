"""The real controller in the test's own process, with agents that answer at once and a clock to turn."""

from dataclasses import dataclass, field

import zmq
from asgiref.sync import async_to_sync
from django.test import Client

from gpupool.control.controller import Controller
from gpupool.control.members import Members
from gpupool.wire.nodes import PROTOCOL, GpuReport, Grant, GrantAnswer, LibrarySetReport, Report, RunSelfTest

GIB = 1 << 30
JOIN_TOKEN = "the-join-token-of-the-tests"
PASSWORD = "correct horse battery"


def new_key() -> str:
    return zmq.curve_keypair()[0].decode()


@dataclass
class Agent:
    pool: "Pool"
    name: str
    gpus: list[GpuReport]
    key: str = field(default_factory=new_key)
    leases: dict[str, Grant | None] = field(default_factory=dict)
    refusal: str | None = None
    answers: bool = True
    protocol: int = PROTOCOL
    library_sets: list[LibrarySetReport] = field(default_factory=list)
    asked_to_test: list[str] = field(default_factory=list)

    def report(self):
        report = Report(
            f"{self.name}.test", 7000, f"proof of {self.name}", self.gpus, list(self.leases), self.protocol
        )
        report.library_sets = self.library_sets
        async_to_sync(self.pool.controller.receive)(self.key, report)

    def lose_leases(self):
        self.report()
        self.leases.clear()
        self.report()


class Pool:
    """Stands where the controller's socket would."""

    port = 7001
    public_key = new_key()

    def __init__(self):
        self.now = 0.0
        self.agents: dict[str, Agent] = {}
        self.controller = Controller(self, Members(), lambda: self.now)
        self.before_answering = None

    def add_node(self, name, gpus=None) -> Agent:
        agent = Agent(self, name, gpus or [GpuReport(0, f"GPU-{name}", "Model A", "gpu", 16 * GIB)])
        ok(self.join(name, agent.key))
        self.agents[agent.key] = agent
        agent.report()
        return agent

    def join(self, name, key, token=JOIN_TOKEN, protocol=PROTOCOL):
        return Caller(token).post("nodes/join", name=name, public_key=key, protocol=protocol)

    async def send(self, key, message):
        agent = self.agents[key]
        if isinstance(message, RunSelfTest):
            agent.asked_to_test.append(message.gpu_uuid)
            return
        if not isinstance(message, Grant):
            agent.leases.pop(message.lease, None)
            return
        if self.before_answering:
            await self.before_answering()
        if agent.refusal is None:
            agent.leases[message.lease] = message
        if agent.answers:
            await self.controller.receive(key, GrantAnswer(message.lease, agent.refusal))


class Caller:
    def __init__(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.client = Client(enforce_csrf_checks=True, headers=headers)

    def get(self, route):
        return self.client.get(f"/api/{route}")

    def post(self, route, **body):
        return self.client.post(f"/api/{route}", body, content_type="application/json")

    def run(self, **request):
        """From node1, unless told otherwise."""
        usual = {"name": "job", "command": ["./job"], "protocol": PROTOCOL, "local_proof": "proof of node1"}
        return self.post("sessions", **{**usual, **request})

    def session(self, session_id):
        return ok(self.get(f"sessions/{session_id}"))

    def gpu_states(self):
        return {gpu["id"]: gpu["state"] for gpu in ok(self.get("gpus"))}


def ok(response):
    assert response.status_code == 200, response.content
    return response.json()


def refused(response, status) -> str:
    assert response.status_code == status, response.content
    assert list(response.json()) == ["detail"]
    detail = response.json()["detail"]
    assert detail.isprintable()
    return detail
