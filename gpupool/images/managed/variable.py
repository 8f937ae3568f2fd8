"""What the shim must know of a __managed__ variable to allocate it."""

from typing import NamedTuple


class Variable(NamedTuple):
    name: str
    size: int
    has_value: bool  # otherwise it starts as zeros
