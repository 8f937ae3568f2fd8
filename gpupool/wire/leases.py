"""What the holder of a lease asks of the agent that granted it.

A remote holder sends one JSON frame from a DEALER to the agent's port, over CURVE, and gets one back.
A local holder sends one packet over a fresh connection to the agent's UNIX socket, with descriptors.
"""

from typing import Literal

from msgspec import Struct


class Identify(Struct, tag=True):
    """UNIX socket only. Answered with an `Identity`."""


class Identity(Struct, tag=True):
    node: str
    local_proof: str


class LeaseRequest(Struct, tag=True):
    lease: str
    secret: str


class KeepAlive(LeaseRequest):
    """Answered with `Alive`. A lease with no executor and no keep-alive ends after the grace period."""


class Release(LeaseRequest):
    """Ends the lease and its processes. Answered with `Done`."""


class StartExecutor(LeaseRequest):
    """Answered with `Started`.

    On the UNIX socket it comes with three descriptors: ring, lifeline and pinned arena.
    Over the network the agent makes the ring and the lifeline, and starts a relay that listens.
    """

    window: int  # the vGPU's number, which fixes its address window


class StopExecutor(LeaseRequest):
    """Answered with `Done`, also if it has ended already."""

    executor: str


class LinkAddress(Struct):
    host: str
    ports: list[int]  # the call lane, then the bulk lanes


class OpenTransfer(LeaseRequest):
    """Gives an executor its end of a move, in place of any earlier one. Answered with `Opened`."""

    executor: str
    role: Literal["send", "receive"]
    transfer_secret: str  # 32 bytes in hex, chosen by the client for this transfer alone
    dial: LinkAddress | None = None  # None: listen


class RunTransfer(LeaseRequest):
    """Has the sender write out its vGPU. Answered with `Sent` once the receiver has checked it."""

    executor: str


class CloseTransfer(LeaseRequest):
    """Ends the transfer's relay, which breaks off a transfer under way. Answered with `Done`."""

    executor: str


class ReadFacts(LeaseRequest):
    """What never changes about the lease's GPU. Answered with `Readings`."""


class ReadSensors(LeaseRequest):
    """Answered with `Readings`."""


class ReadMemory(LeaseRequest):
    """Answered with `MemoryUse`."""


Reading = str | list[int]


class Readings(Struct, tag=True):
    values: dict[str, Reading]  # without those that the card lacks


class MemoryUse(Struct, tag=True):
    total: int  # the sum of the next three, in bytes
    reserved: int
    used: int
    free: int
    executors: dict[str, int]  # what each holds


class Alive(Struct, tag=True):
    executors: list[str]


class Started(Struct, tag=True):
    executor: str
    link: LinkAddress | None


class Opened(Struct, tag=True):
    link: LinkAddress | None


class Sent(Struct, tag=True):
    bytes: int


class Done(Struct, tag=True):
    pass


class Refused(Struct, tag=True):
    reason: str
    lease_unknown: bool = False  # it has ended, or the secret is wrong


Request = (
    Identify
    | KeepAlive
    | Release
    | StartExecutor
    | StopExecutor
    | OpenTransfer
    | RunTransfer
    | CloseTransfer
    | ReadFacts
    | ReadSensors
    | ReadMemory
)
Reply = Identity | Alive | Started | Opened | Sent | Readings | MemoryUse | Done | Refused
