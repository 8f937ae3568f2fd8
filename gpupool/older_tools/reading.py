"""What the older tools' files and variables have in common."""

from collections.abc import Iterator
from contextlib import contextmanager

from gpupool.errors import PoolError

MOST_CHARACTERS = 1 << 20
LARGEST_NUMBER = (1 << 63) - 1
SHOWN_LENGTH = 80


def shown(text: str) -> str:
    return repr(text[:SHOWN_LENGTH])


def unquoted(text: str) -> str:
    return text.strip().strip("\"'")


def whole_number(what: str, text: str, low: int = 0, high: int = LARGEST_NUMBER) -> int:
    digits = text.strip().removeprefix("+")
    if not (digits.isdecimal() and len(digits) < 100 and low <= int(digits) <= high):
        bounds = f"from {low}" if high == LARGEST_NUMBER else f"from {low} to {high}"
        raise PoolError(f"{what} takes a whole number {bounds}, not {shown(text.strip())}.")
    return int(digits)


@contextmanager
def found_in(place: str) -> Iterator[None]:
    """Has a complaint say where the fault is."""
    try:
        yield
    except PoolError as error:
        raise PoolError(f"{place}: {error}") from None


def lines_of(path: str, what: str) -> list[tuple[int, str]]:
    """Those that say something, each with its number, and without its comment."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:  # noqa: PTH123
            text = file.read(MOST_CHARACTERS + 1)
    except OSError as error:
        raise PoolError(f"cannot read {path!r} ({error.strerror}). Check {what}.") from None
    if len(text) > MOST_CHARACTERS:
        raise PoolError(f"{path} is longer than {MOST_CHARACTERS} characters. Check {what}.")
    if "\0" in text:
        raise PoolError(f"{path} is not UTF-8 text. Save it as that, or check {what}.")
    lines = (line.partition("#")[0].strip() for line in text.split("\n"))
    return [(number, line) for number, line in enumerate(lines, 1) if line]
