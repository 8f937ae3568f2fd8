"""Lengths of time as people write and read them."""

import re

from gpupool.errors import PoolError

_MILLISECONDS = {
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 1),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1000),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60_000),
}
_DURATION = re.compile(r"(\d{1,12}(?:\.\d{0,12})?|\.\d{1,12})\s*([a-z]*)", re.ASCII)


def parse_milliseconds(text: str) -> float:
    """Reads 50ms, 2s, 0.5 S or 1min."""
    match = _DURATION.fullmatch(text.strip().lower())
    if match and not match[2]:
        raise PoolError(
            f"the duration {text!r} is ambiguous without a unit. Write {match[1]}ms or {match[1]}s."
        )
    if not match or match[2] not in _MILLISECONDS:
        raise PoolError(f"{text!r} is not a duration. Write it like 50ms, 2s or 0.5s.")
    if float(match[1]) == 0:
        raise PoolError(f"no pause is as short as {text!r}. Allow some time, such as 50ms.")
    return float(match[1]) * _MILLISECONDS[match[2]]


def format_milliseconds(duration: float) -> str:
    """The same as the panel's `formatPause`."""
    return f"{duration / 1000:.2f} s" if duration >= 999.5 else f"{duration:.{1 if duration < 10 else 0}f} ms"
