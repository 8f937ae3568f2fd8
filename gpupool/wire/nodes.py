"""What agents and the controller say to each other: one JSON frame a message, over ZeroMQ CURVE."""

from typing import Literal

from msgspec import Struct

# Client, agent and server must agree on it. It covers the messages, the ring and the forwarded calls.
PROTOCOL = 2
MAX_MESSAGE_BYTES = 1 << 20
REPORT_SECONDS = 1.0


class GpuReport(Struct):
    index: int
    uuid: str
    name: str
    kind: Literal["gpu", "cpu"]
    memory_total: int
    memory_used: int | None = None
    load_percent: int | None = None
    temperature_c: int | None = None
    power_w: float | None = None


class Report(Struct, tag=True):
    """Sent every second, and at once when a lease ends."""

    host: str
    port: int  # for lease holders' requests, under the agent's CURVE key
    local_proof: str
    gpus: list[GpuReport]
    leases: list[str]  # the truth about what this node has granted


class Grant(Struct, tag=True):
    lease: str
    secret: str
    gpu_uuid: str
    user_id: int
    exclusive: bool
    memory: int | None  # reserved, and the limit; None reserves nothing and may use what is free


class GrantAnswer(Struct, tag=True):
    lease: str
    refusal: str | None = None


class Revoke(Struct, tag=True):
    lease: str


FromAgent = Report | GrantAnswer
ToAgent = Grant | Revoke
