"""Functions that run in the controller's process, from whichever process calls them."""

from collections.abc import Awaitable, Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def at_the_controller(function: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T]]:
    return function
