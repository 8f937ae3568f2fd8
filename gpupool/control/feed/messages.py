"""Encodes one round's updates. What several browsers are sent alike is encoded once."""

import time
from collections.abc import Callable, Mapping
from typing import Any, Literal

import msgspec

from gpupool.control.feed.table import Table
from gpupool.wire.api import User
from gpupool.wire.events import EventView
from gpupool.wire.feed import Topic, Update

OF_NODES, OF_SESSIONS = ("nodes", "readings"), ("sessions", "rates", "places")

Tables = Mapping[str, Table[Any]]  # by those names
_Fields = dict[str, Any]  # of an `Update`, encoded already


class Messages:
    """Of one type. An audience is the user whose sessions alone are seen, or None for all."""

    def __init__(
        self, kind: Literal["snapshot", "changes"], tables: Tables, owner: Callable[[str], str]
    ) -> None:
        self._kind = kind
        self._tables = tables
        self._owner = owner
        self._public: _Fields | None = None
        self._by_audience: dict[str | None, _Fields] = {}

    def has_rows(self, audience: str | None) -> bool:
        return bool(self._rows(audience))

    def encode(
        self, audience: str | None, events: list[EventView], topics: list[Topic], user: User | None = None
    ) -> str:
        update = Update(self._kind, time.time(), user, events=events, changed=topics, **self._rows(audience))
        return msgspec.json.encode(update).decode()

    def _rows(self, audience: str | None) -> _Fields:
        if self._public is None:
            self._public = _encoded(self._of(OF_NODES))
        if audience not in self._by_audience:
            tables = self._of(OF_SESSIONS)
            if audience is not None:
                owner = self._owner
                tables = {
                    name: {session: row for session, row in rows.items() if owner(session) == audience}
                    for name, rows in tables.items()
                }
            self._by_audience[audience] = self._public | _encoded(tables)
        return self._by_audience[audience]

    def _of(self, names: tuple[str, ...]) -> dict[str, Mapping[str, object]]:
        tables = {name: self._tables[name] for name in names}
        return {
            name: each.rows if self._kind == "snapshot" else each.changes for name, each in tables.items()
        }


def _encoded(tables: Mapping[str, Mapping[str, object]]) -> _Fields:
    return {name: msgspec.Raw(msgspec.json.encode(rows)) for name, rows in tables.items() if rows}
