"""Rows by key, with those that have changed since they were last sent."""

from typing import Generic, TypeVar

Row = TypeVar("Row")


class Table(Generic[Row]):
    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}
        self.changes: dict[str, Row | None] = {}

    def put(self, key: str, row: Row | None) -> None:
        """None removes it."""
        if self.rows.get(key) == row:
            return
        self.changes[key] = row
        if row is None:
            del self.rows[key]
        else:
            self.rows[key] = row
