"""Printing. Names and reasons come from other people, so none of it is markup or reaches the terminal raw."""

import sys
from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """One line, with control characters spelled out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def complain(text: str) -> None:
    print(f"gpupool: {printable(text)}", file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    import json

    import msgspec

    # The standard encoder escapes all that is not ASCII, which covers the 8-bit terminal controls.
    print(json.dumps(msgspec.to_builtins(value), indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    # In a pipe each row stays on one line, for grep.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
