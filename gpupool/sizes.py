"""Memory sizes as people write them. Every multiple is binary: 4G, 4GB and 4GiB are the same."""

import re
from fractions import Fraction

from gpupool.errors import PoolError

_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4, "p": 5}
_SIZE = re.compile(r"(\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})\s*(?:([kmgtp])i?)?b?", re.IGNORECASE | re.ASCII)
_LARGEST = (1 << 63) - 1  # what a database column holds


def format_size(size: int) -> str:
    """85899345920 is "80 GiB", and 1610612736 is "1.5 GiB"."""
    power = 0
    while power < len(_UNITS) - 1 and round(size / 1024**power, 1) >= 1024:
        power += 1
    number = f"{size / 1024**power:.1f}".removesuffix(".0")
    return f"{number} {_UNITS[power]}"


def parse_size(text: str) -> int:
    """Reads 4G, 4gb, 4 GiB, 1.5g, 512M or plain bytes, and returns at least one byte."""
    if "," in text:
        raise PoolError(
            f"the size {text!r} is ambiguous: a comma may mark decimals or thousands. "
            "Write it like 1.5G or 1500M."
        )
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise PoolError(f"{text!r} is not a size. Write it like 512M, 4G or 1.5GiB.")
    number, power = Fraction(match[1]), _POWERS[(match[2] or "").lower()]
    if power == 0 and number.denominator != 1:
        raise PoolError(f"the size {text!r} is not a whole number of bytes. Add a unit, as in {match[1]}G.")
    size = int(number * 1024**power)
    if size == 0:
        raise PoolError(f"the size {text!r} is less than one byte. Write it like 512M or 4G.")
    if size > _LARGEST:
        raise PoolError(f"the size {text!r} is larger than any memory. Check its unit.")
    return size
