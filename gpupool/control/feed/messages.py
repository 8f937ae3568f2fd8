"""Encodes one round's updates. What several browsers are sent alike is encoded once."""

import time
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from gpupool.control.feed.node_board import NodeBoard
from gpupool.control.feed.session_board import SessionBoard
from gpupool.wire.api import User
from gpupool.wire.events import EventView
from gpupool.wire.feed import Topic, Update

_Fields = dict[str, Any]  # of an `Update`, encoded already


class Messages:
    """Of one type. An audience is the user whose sessions alone are seen, or None for all."""

    def __init__(
        self, kind: Literal["snapshot", "changes"], nodes: NodeBoard, sessions: SessionBoard
    ) -> None:
        self._kind = kind
        self._nodes = nodes
        self._sessions = sessions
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
            self._public = _encoded(self._of(self._nodes, "nodes", "readings"))
        if audience not in self._by_audience:
            tables = self._of(self._sessions, "sessions", "rates", "places")
            if audience is not None:
                owner = self._sessions.owner
                tables = {
                    name: {session: row for session, row in rows.items() if owner(session) == audience}
                    for name, rows in tables.items()
                }
            self._by_audience[audience] = self._public | _encoded(tables)
        return self._by_audience[audience]

    def _of(self, board: NodeBoard | SessionBoard, *names: str) -> dict[str, Mapping[str, object]]:
        tables = {name: getattr(board, name) for name in names}
        return {
            name: each.rows if self._kind == "snapshot" else each.changes for name, each in tables.items()
        }


def _encoded(tables: Mapping[str, Mapping[str, object]]) -> _Fields:
    return {name: msgspec.Raw(msgspec.json.encode(rows)) for name, rows in tables.items() if rows}
