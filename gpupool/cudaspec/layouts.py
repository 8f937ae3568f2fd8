"""Where the entry points lie in each known release of the static runtime.

A stripped file has no symbols, but still lists where its functions start, for unwinding. The runtime is
linked as one piece, so some 400 starts at just the recorded distances identify the release, and name each.
`python -m tools.read_layouts` adds releases.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass

from gpupool.cudaspec import abi

FILE = abi.FOLDER / "layouts.json"
ALIGNMENT = 16


@dataclass(frozen=True)
class Layout:
    version: int
    size: int  # of its code
    entries: dict[str, int]  # offsets in that code


def load() -> list[Layout]:
    facts = json.loads(FILE.read_text())
    return [
        Layout(
            version,
            size,
            {name: slot * ALIGNMENT for name, slot in zip(facts["names"], slots, strict=True) if slot},
        )
        for version, size, slots in facts["releases"]
    ]


def save(layouts: list[Layout]) -> None:
    names = sorted({name for layout in layouts for name in layout.entries})
    rows = [
        [layout.version, layout.size, [layout.entries.get(name, 0) // ALIGNMENT for name in names]]
        for layout in layouts
    ]
    releases = ",\n".join(f"  {json.dumps(row, separators=(',', ':'))}" for row in sorted(rows))
    FILE.write_text(f'{{\n "names": {json.dumps(names)},\n "releases": [\n{releases}\n ]\n}}\n')


def recognise(function_starts: Collection[int]) -> tuple[Layout, int] | None:
    """The release among these functions, and the address of its code."""
    starts = set(function_starts)
    for layout in load():
        first, *others = layout.entries.values()
        bases = [start - first for start in starts]
        for offset in others:
            bases = [base for base in bases if base + offset in starts]
        if bases:
            return layout, bases[0]
    return None
