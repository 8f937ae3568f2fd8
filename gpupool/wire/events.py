"""GET /api/events: what has happened in the pool."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

Subject = Literal["session", "move", "node"]
Level = Literal["info", "good", "warning", "error"]

MAX_EVENTS_PAGE = 1000


class EventView(Struct, omit_defaults=True):
    id: int  # give the last one as `before` for the next page
    at: datetime
    subject: Subject  # a park and a resume count as moves, and a GPU's events as its node's
    level: Level
    text: str
    session: str | None = None
    user: str | None = None  # the session's owner
    node: str | None = None
    rule: str | None = None  # that brought it about
