"""Functions that run in the controller's process, from whichever process calls them.

Their annotations say how arguments and results travel, so nothing is pickled.
"""

import inspect
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, ParamSpec, TypeVar, cast, get_type_hints

from asgiref.sync import markcoroutinefunction
from django.contrib.auth.models import User
from msgspec.json import decode, encode

from gpupool.control.database import query

P = ParamSpec("P")
T = TypeVar("T")

Carrier = Callable[[str, list[bytes]], Awaitable[bytes]]

FUNCTIONS: dict[str, "Function"] = {}

_carrier: Carrier | None = None


class Function:
    """Does `work`, with the parameters of `model` that follow its first `skipped`, and with its result."""

    def __init__(
        self, work: Callable[..., Awaitable[Any]], model: Callable[..., object], skipped: int = 0
    ) -> None:
        self._work = work
        markcoroutinefunction(self)
        self._model = model
        self._parameters = inspect.Signature(list(inspect.signature(model).parameters.values())[skipped:])
        self._name = f"{model.__module__}.{model.__qualname__}"
        FUNCTIONS[self._name] = self

    async def __call__(self, *args: object, **kwargs: object) -> Any:
        if _carrier is None:
            return await self._work(*args, **kwargs)
        given = self._parameters.bind(*args, **kwargs)
        given.apply_defaults()
        packed = [encode(each.pk if isinstance(each, User) else each) for each in given.args]
        return decode(await _carrier(self._name, packed), type=self._types["return"])

    async def answer(self, packed: list[bytes]) -> bytes:
        named = zip(self._parameters.parameters, packed, strict=True)
        return encode(await self._work(*[await _unpacked(raw, self._types[name]) for name, raw in named]))

    @cached_property
    def _types(self) -> dict[str, Any]:
        return get_type_hints(self._model)


def at_the_controller(function: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T]]:
    return cast(Callable[P, Awaitable[T]], Function(function, function))


def carry_by(carrier: Carrier | None) -> None:
    """With none, the controller is in this process."""
    global _carrier
    _carrier = carrier


async def _unpacked(raw: bytes, kind: Any) -> object:
    if kind is User:
        return await query(User.objects.select_related("viewer").get, pk=decode(raw, type=int))
    return decode(raw, type=kind)
