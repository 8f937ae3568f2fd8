"""What a check has found."""

from typing import Literal

from msgspec import Struct


class Finding(Struct):
    level: Literal["ok", "note", "problem"]  # a note does not keep programs from running
    check: str
    text: str
    advice: str | None = None
    names: list[str] = []  # the calls or libraries that it is about


def ok(check: str, text: str) -> Finding:
    return Finding("ok", check, text)


def note(check: str, text: str, advice: str) -> Finding:
    return Finding("note", check, text, advice)


def problem(check: str, text: str, advice: str, names: list[str] | None = None) -> Finding:
    return Finding("problem", check, text, advice, names or [])


def failure(check: str, error: Exception) -> Finding:
    """The last sentence of a `PoolError` says what to do."""
    text, stop, advice = str(error).rpartition(". ")
    return problem(check, f"{text}.", advice) if stop else problem(check, advice, "Tell the pool's operator.")
