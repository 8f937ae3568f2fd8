"""Rewrites docs/compatibility.md from cudaspec: `python -m tools.write_compatibility [--check]`."""

import argparse
import os
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gpupool.cudaspec import abi, gaps, layouts, nvml, served
from gpupool.cudaspec.areas import AREAS
from gpupool.cudaspec.maths import LIBRARIES
from gpupool.cudaspec.maths.calls import served_symbols

PAGE = Path(__file__).parent.parent / "docs" / "compatibility.md"
SMALLEST_FAMILY = 3


def calls(symbols: Iterable[str]) -> set[str]:
    """As programs spell them: without versions and per-thread twins, and without what only nvcc writes."""
    return {re.sub(r"(_v\d+)?(_pt\w\w)?$", "", name) for name in symbols if not name.startswith("__")}


def shorten(chosen: set[str], among: set[str], words: Iterable[str] = ()) -> str:
    """Writes `*Ipc*` or `cuEvent*` if every call that fits is chosen."""
    entries, left = set(), set(chosen)
    for word in words:
        family = {name for name in among if word in name}
        if len(family & left) > 1 and family <= chosen:
            entries.add(f"*{word}*")
            left -= family
    for name in left:
        stems = (name[: word.end()] for word in re.finditer(r"[A-Z][a-z]*|\d+D?", name))
        families = ([other for other in among if other.startswith(stem)] for stem in stems)
        whole = (each for each in families if len(each) >= SMALLEST_FAMILY and chosen.issuperset(each))
        fitting = next(whole, None)
        entries.add(f"{os.path.commonprefix(fitting)}*" if fitting else name)  # noqa: RUF071 (not paths)
    return " ".join(f"`{entry}`" for entry in sorted(entries))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def prose(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 110, break_on_hyphens=False)


def folded(summary: str, content: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{content}\n\n</details>"


def what_is_served(everything: set[str]) -> Iterator[str]:
    rows = []
    for area in AREAS:
        driver = calls([*(row.name for row in area.forwarded), *area.driver.split()]) & everything
        if (runtime := calls(area.runtime.split())) or driver:
            rows.append((area.title, runtime, driver))
    yield "## Served"
    yield prose("""
        Programs and libraries built with CUDA 12 or 13: with the shared runtime or the static one, and with
        or without `--default-stream per-thread` and `-rdc`.
    """)
    yield table(
        ("Area", "Covers", "Runtime calls", "Driver calls"),
        ((title, gaps.SUMMARIES[title], len(runtime), len(driver)) for title, runtime, driver in rows),
    )
    names = (
        (title, shorten(runtime, everything), shorten(driver, everything)) for title, runtime, driver in rows
    )
    yield folded("The calls by name", table(("Area", "Runtime", "Driver"), names))
    yield "## Served in part"
    yield table(("What", "Limit"), gaps.SERVED_IN_PART.items())


def of_maths() -> Iterator[str]:
    yield "## Maths libraries"
    yield prose("""
        They run on the node, in the version that the program has: see
        [Programs](programs.md#maths-libraries). Every call that PyTorch 2.11 imports from them is served.
        Those that are not return the library's "not supported", and are named once on stderr. Only
        CUDA 13's have been run on a GPU.
    """)
    rows = []
    for library in LIBRARIES:
        sonames = " ".join(f"`{soname}`" for soname in library.sonames)
        rows.append(
            (library.title, sonames, len(calls(served_symbols(library))), gaps.MATHS_LEFT_OUT[library.title])
        )
    yield table(("Library", "Files", "Calls served", "Not served"), rows)


def of_frameworks() -> Iterator[str]:
    yield "## Frameworks"
    yield table(("What", "Where it stands"), gaps.FRAMEWORKS.items())


def known_releases() -> str:
    versions = sorted({layout.version for layout in layouts.load()})
    return ", ".join(f"{version // 1000}.{version % 1000 // 10}" for version in versions)


def what_is_not(everything: set[str]) -> Iterator[str]:
    lacking = everything - calls(served.driver_symbols() | served.runtime_symbols(13))
    rows = []
    for family in gaps.FAMILIES:
        if members := {name for name in lacking if gaps.family_of(name) is family}:
            rows.append(
                (family.title, shorten(members, everything, family.words.split()), family.instead.rstrip("."))
            )
    yield "## Not served"
    yield 'These calls return "not supported", and each is named once on stderr.'
    yield table(("Family", "Calls", "Instead"), rows)
    yield prose(f"""
        Code that needs the driver's private tables gets an error and a line that names it. That is a stripped
        static runtime of another release than those known ({known_releases()}), a maths library that is
        linked statically, and these libraries:
        {", ".join(gaps.LIBRARIES)}.
    """)


def of_nvml() -> Iterator[str]:
    def short(names: str) -> str:
        return " ".join(f"`{name}`" for name in sorted(calls(names.replace("nvmlDeviceGet", "…").split())))

    yield "## NVML"
    topics = "; ".join(topic[0].lower() + topic[1:] for topic in nvml.SERVED_BY_TOPIC)
    yield prose(f"""
        Of NVML's {len(calls(abi.load("nvml").symbols))} calls, {len(calls(nvml.SERVED))} are served:
        {topics}. The others, among them all that change a setting, return "not supported".
        [Monitoring](cli.md#monitoring-inside-a-session) says what a session sees.
    """)
    rows = ((topic, short(names)) for topic, names in nvml.SERVED_BY_TOPIC.items())
    yield folded("The calls by name (… is nvmlDeviceGet)", table(("Topic", "Calls"), rows))


def what_cannot_move() -> Iterator[str]:
    yield "## What cannot move"
    yield prose("""
        All that is served moves, but for this state. The move is then refused with its reason, and the
        program carries on where it was.
    """)
    yield table(("State", "Why"), gaps.UNMOVABLE.items())
    yield "A move also fails, as harmlessly, if:"
    yield table(("Cause", "Why"), gaps.MOVE_FAILURES.items())


def page() -> str:
    everything = calls([*abi.load("driver").symbols, *served.all_runtime_symbols(13)])
    blocks = [
        "# Compatibility",
        prose("""
            Generated from [`gpupool/cudaspec`](../gpupool/cudaspec) by `python -m tools.write_compatibility`.
            [`gpupool doctor PROGRAM`](cli.md#doctor) holds a program against the same tables. A name covers
            the call's versions, and `*` stands for any letters.
        """),
        *of_frameworks(),
        *what_is_served(everything),
        *of_maths(),
        *what_is_not(everything),
        *of_nvml(),
        *what_cannot_move(),
    ]
    return "\n\n".join(blocks) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the committed page is out of date")
    if not parser.parse_args().check:
        PAGE.write_text(page())
    elif PAGE.read_text() != page():
        sys.exit(f"{PAGE.name} differs from the tables. Run `uv run python -m tools.write_compatibility`.")


if __name__ == "__main__":
    main()
