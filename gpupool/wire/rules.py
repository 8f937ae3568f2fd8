"""Rules as operators write them, and what they do. Each rule's `kind` tells which it is."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

Deed = Literal["move", "park", "withdraw"]
Outcome = Literal["would", "held_back", "pending", "running", "done", "failed"]
Percent = Annotated[int, Meta(ge=1, le=100)]
Count = Annotated[int, Meta(ge=1, le=1 << 62)]
Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*\Z", max_length=64)]


class Common(Struct, tag_field="kind", kw_only=True, frozen=True, forbid_unknown_fields=True):
    name: Name
    enabled: bool = True
    # After a vGPU's move. It doubles with each further one in a day, up to 64 times.
    cooldown_seconds: Annotated[float, Meta(ge=0, le=86400)] = 60
    # It starts no move while this many that rules have started are under way.
    at_once: Annotated[int, Meta(ge=1, le=1000)] = 4


class GoHome(Common, tag="go_home", frozen=True):
    """Moves a remote vGPU to a GPU of its own node that has come free."""


class Network(Common, tag="network", frozen=True):
    """Moves a remote vGPU closer once it passes any of the thresholds."""

    wait_percent: Percent | None = None
    traffic: Count | None = None  # in bytes a second
    launches: Count | None = None
    spare_pinned: bool = False

    def __post_init__(self) -> None:
        if (self.wait_percent, self.traffic, self.launches) == (None, None, None):
            raise ValueError("one of `wait_percent`, `traffic` and `launches` is needed")


class Spread(Common, tag="spread", frozen=True):
    """Moves a vGPU off a shared GPU that is overloaded."""

    load_percent: Percent = 90
    spare_pinned: bool = False


class Health(Common, tag="health", frozen=True):
    """Takes a hot or faulty GPU out of service, and moves or parks what runs on it."""

    temperature_c: Annotated[int, Meta(ge=30, le=150)] | None = 90
    xid: bool = True
    ecc: bool = True
    driver: bool = True


class ParkIdle(Common, tag="park_idle", frozen=True):
    """Parks a session that makes no CUDA calls."""

    minutes: Annotated[float, Meta(gt=0, le=525600)] = 30


class MakeRoom(Common, tag="make_room", frozen=True):
    """Moves a guest away from a GPU that a queued session of the same node could then have."""

    spare_pinned: bool = False


Rule = GoHome | Network | Spread | Health | ParkIdle | MakeRoom


class RulePosition(Struct):
    position: Annotated[int, Meta(ge=1)]  # 1 is the first


class ActionView(Struct):
    rule: str
    deed: Deed
    session: str | None
    vgpu: int | None
    gpu: str
    destination: str | None
    reason: str
    numbers: dict[str, float]
    outcome: Outcome  # of a try-out, one of the first two
    detail: str | None = None  # why it is held back, or failed
    at: datetime | None = None
    id: int | None = None
    move: str | None = None
    session_name: str | None = None  # in the log
