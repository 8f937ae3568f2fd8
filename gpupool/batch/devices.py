"""From a batch system's names for GPUs to the agent's. What cannot be told stands for all of the node's."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gpupool.batch.lending import Gpus

DRIVERS_LIST = Path("/proc/driver/nvidia/gpus")


def by_position(numbers: Sequence[str], listed: Sequence[str]) -> Gpus:
    if not all(number.isdecimal() and int(number) < len(listed) for number in numbers):
        return None
    return tuple(listed[int(number)] for number in numbers)


def by_device_file(files: Sequence[str]) -> Gpus:
    """The number in /dev/nvidia3 need not be the GPU's index, which follows the PCI bus."""
    uuids = {}
    for card in DRIVERS_LIST.glob("*/information"):
        with suppress(OSError):
            text = card.read_text(errors="replace")
            minor = re.search(r"^Device Minor:\s*(\d+)", text, re.MULTILINE)
            if minor and (uuid := re.search(r"^GPU UUID:\s*(GPU-[0-9a-f-]{36})", text, re.MULTILINE)):
                uuids[f"/dev/nvidia{minor[1]}"] = uuid[1]
    return tuple(uuids[file] for file in files) if uuids.keys() >= set(files) else None
