"""The words that the tables use to describe a call."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto


class RowError(Exception):
    pass


class Mode(Enum):
    QUEUED = auto()  # returns at once; a failure is sticky at the next wait
    WAITS = auto()  # waits for the executor's answer
    BLOCKS = auto()  # waits, perhaps for the GPU, so another executor thread takes over dispatch
    CHOSEN = auto()  # the sender says, call by call, whether it waits


QUEUED, WAITS, BLOCKS, CHOSEN = Mode


@dataclass(frozen=True)
class Out:
    """The call writes one value here."""

    optional: bool = False


@dataclass(frozen=True)
class InBytes:
    """The call reads this many bytes. Lengths are C expressions over the other arguments."""

    length: str


@dataclass(frozen=True)
class OutBytes:
    length: str
    most: str = "MAX_INLINE_COPY"


@dataclass(frozen=True)
class Text:
    """The call reads a string that ends in a zero byte."""


@dataclass(frozen=True)
class Device:
    """A device address, of `count` items of `width` bytes, aligned to `width`."""

    count: str
    width: int = 1


@dataclass(frozen=True)
class Creates:
    """The handle of a new object, which the journal keeps until it or its parent is destroyed."""

    parent: str | None = None


@dataclass(frozen=True)
class Destroys:
    pass


Role = Out | InBytes | OutBytes | Text | Device | Creates | Destroys


@dataclass(frozen=True)
class Sets:
    """The journal keeps the call's last use for each value of `key`. No `target` means the context."""

    target: str | None = None
    key: str = "0"


@dataclass(frozen=True)
class Row:
    """A call that travels to the executor. Numbers and plain handles need no role; pointers do."""

    name: str
    mode: Mode
    roles: dict[str, Role] = field(default_factory=dict)
    sets: Sets | None = None
    # The shim exports a hand-written function, which calls the generated `forward_NAME`.
    wrapped: bool = False
    # The executor calls its own `serve_NAME` instead of the driver.
    served_by_hand: bool = False
    # The C parameters of a call of gpupool's own, which no header declares.
    signature: str | None = None


def own(name: str, mode: Mode, signature: str, sets: Sets | None = None, /, **roles: Role) -> Row:
    return Row(name, mode, roles, sets, served_by_hand=True, signature=signature)


@dataclass(frozen=True)
class Area:
    """The calls of one part of CUDA. Lists of names are separated by white space."""

    title: str
    # Driver calls that travel as they are, and gpupool's own calls to the executor.
    forwarded: Sequence[Row] = ()
    own: Sequence[Row] = ()
    # Written by hand in the shim, from what it knows and from the rows. The runtime is all of this kind.
    driver: str = ""
    runtime: str = ""
    # What nvcc's generated code calls. The public headers do not declare these.
    compiler: str = ""
    # What the executor's own code asks of the real driver, besides the forwarded calls.
    used_by_executor: str = ""
    # Types, of either API, that no signature leads to, such as flags that are passed as plain numbers.
    types: str = ""
