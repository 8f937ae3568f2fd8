"""What /ws/feed sends: a snapshot of all that its user may see, and from then on only what has changed."""

from typing import Literal

from msgspec import Struct

from gpupool.wire.api import GpuState, QueuePlace, SessionView, User
from gpupool.wire.events import EventView
from gpupool.wire.nodes import SelfTest, UndrainAttempt

# Listings of the REST API that the feed does not carry. It says when to read them again.
Topic = Literal["rules", "people"]

HEARTBEAT_SECONDS = 1.0  # the longest time between two messages
SENT_EVENTS = 200
SENT_MOVES = 20


class GpuRow(Struct, omit_defaults=True):
    """What seldom changes of a `GpuView`."""

    id: str
    name: str
    kind: Literal["gpu", "cpu"]
    uuid: str
    memory_total: int
    state: GpuState
    self_test: SelfTest = SelfTest()
    drained: bool = False
    emptying: bool = False  # the server is moving or parking what runs on it
    undrain: UndrainAttempt | None = None
    withdrawn: str | None = None
    capability: int | None = None
    shared_with: list[str] = []
    outsiders: int | None = None
    xid: int | None = None
    ecc_errors: int | None = None
    driver_mismatch: bool = False


class NodeRow(Struct):
    online: bool
    labels: list[str]  # that operators gave it
    reported_labels: list[str]  # its agent's
    cuda: int | None
    driver_released: bool
    gpus: list[GpuRow]


class GpuReadings(Struct, array_like=True, frozen=True, gc=False):
    load_percent: int | None
    memory_used: int | None
    temperature_c: int | None
    power_w: float | None
    leases: int
    traffic: int | None


class VgpuRates(Struct, array_like=True, frozen=True, gc=False):
    """Of an `Activity`."""

    call_rate: float
    launch_rate: float
    traffic: int
    network_share: float
    idle_seconds: float
    memory: int


class Update(Struct, omit_defaults=True):
    """A row replaces the one with its key, and null removes it. A snapshot replaces all rows."""

    type: Literal["snapshot", "changes"]
    at: float  # the server's Unix time
    user: User | None = None  # in a snapshot. A change of role brings a new one
    nodes: dict[str, NodeRow | None] = {}
    readings: dict[str, list[GpuReadings] | None] = {}  # by node that is online, in the order of its `gpus`
    # The live ones, with their open moves and the last SENT_MOVES. `queue` and each `activity` are null.
    sessions: dict[str, SessionView | None] = {}
    rates: dict[str, list[VgpuRates | None] | None] = {}  # by session, in the order of its `vgpus`
    places: dict[str, QueuePlace | None] = {}  # by queued session
    events: list[EventView] = []  # new ones, oldest first. A snapshot has the last SENT_EVENTS
    changed: list[Topic] = []
