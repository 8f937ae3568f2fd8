"""What the audit library knows of static runtimes, in arrays that cost the loader no relocations."""

from gpupool.cudaspec import layouts, served
from gpupool.cudaspec.generate.calls import block


def _names(title: str, names: list[str]) -> str:
    return block(f"static const SymbolName {title}[] =", [f'"{name}",' for name in names]) + ";"


def _symbols() -> list[str]:
    return [
        _names(f"runtime_{major}_symbols", sorted(served.all_runtime_symbols(major))) for major in (12, 13)
    ]


def _layouts() -> list[str]:
    releases = layouts.load()
    names = sorted({name for layout in releases for name in layout.entries})
    numbers = {name: number for number, name in enumerate(names)}
    rows = []
    for layout in releases:
        entries = sorted(
            (offset // layouts.ALIGNMENT, numbers[name]) for name, offset in layout.entries.items()
        )
        places = ", ".join(f"{{{slot}, {name}}}" for slot, name in entries)
        rows.append(f"{{{layout.version}, {len(entries)}, {{{places}}}}},")
    return [_names("layout_names", names), block("static const Layout layouts[] =", rows) + ";"]


def files() -> dict[str, str]:
    return {
        name: "\n".join(["#pragma once", *lines, ""])
        for name, lines in (("runtime_symbols.h", _symbols()), ("runtime_layouts.h", _layouts()))
    }
