"""Encodes one round's updates. What several browsers are sent alike is encoded once, and comes first."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Literal

import msgspec

from gpupool.control.feed.table import Table
from gpupool.wire.api import User
from gpupool.wire.events import EventView
from gpupool.wire.feed import Topic

OF_NODES, OF_SESSIONS = ("nodes", "readings"), ("sessions", "rates", "places")

Tables = Mapping[str, Table[Any]]  # by those names
_Rows = Mapping[str, Mapping[str, object]]  # by table and key


class Messages:
    """`Update`s of one type. An audience is the user whose sessions alone are seen, or None for all."""

    def __init__(
        self, kind: Literal["snapshot", "changes"], tables: Tables, owner: Callable[[str], str]
    ) -> None:
        self._kind = kind
        self._tables = tables
        self._owner = owner
        self._at = time.time()

    def has_rows(self, audience: str | None) -> bool:
        return bool(self._public or self._private(audience))

    def encode(
        self, audience: str | None, events: list[EventView], topics: list[Topic], user: User | None = None
    ) -> str:
        rest = {
            name: value for name, value in (("events", events), ("changed", topics), ("user", user)) if value
        }
        update = {"type": self._kind, "at": self._at, **self._public, **self._private(audience), **rest}
        return msgspec.json.encode(update).decode()

    def _private(self, audience: str | None) -> Mapping[str, object]:
        return self._of_everybody if audience is None else self._by_owner.get(audience, {})

    @cached_property
    def _public(self) -> dict[str, msgspec.Raw]:
        return _encoded(self._of(OF_NODES))

    @cached_property
    def _of_everybody(self) -> dict[str, msgspec.Raw]:
        return _encoded(self._of(OF_SESSIONS))

    @cached_property
    def _by_owner(self) -> Mapping[str, _Rows]:
        found: dict[str, dict[str, dict[str, object]]] = defaultdict(lambda: defaultdict(dict))
        for name, rows in self._of(OF_SESSIONS).items():
            for session, row in rows.items():
                found[self._owner(session)][name][session] = row
        return found

    def _of(self, names: tuple[str, ...]) -> _Rows:
        tables = {name: self._tables[name] for name in names}
        return {
            name: each.rows if self._kind == "snapshot" else each.changes for name, each in tables.items()
        }


def _encoded(tables: _Rows) -> dict[str, msgspec.Raw]:
    return {name: msgspec.Raw(msgspec.json.encode(rows)) for name, rows in tables.items() if rows}
