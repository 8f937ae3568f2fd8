"""Records how CUDA 12's runtime differs from 13's: `python -m tools.compare_runtimes [--check]`.

It covers every call, served or not, so serving another one does not need CUDA 12's headers.
"""

import argparse
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpupool.cudaspec import abi
from tools.read_headers import TypeTable, exported_by, functions_in, parse, render
from tools.toolkit import cuda_12_root, runtime_library, toolkit_root


@dataclass(frozen=True)
class Headers:
    functions: dict[str, list[str]]
    types: dict[str, dict[str, Any]]


def read(root: Path) -> Headers:
    table = TypeTable()
    functions = functions_in(parse("cuda_runtime_api.h", root=root))
    return Headers({name: table.signature(each) for name, each in functions.items()}, table.types)


def _words(facts: object) -> set[str]:
    return set(re.findall(r"\w+", str(facts)))


def _fits(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Whether the new type can be used in the old one's place. It may have given padding a meaning."""
    if "enum" in old:
        renumbered = [name for name, value in old["enum"].items() if new["enum"].get(name, value) != value]
        return all(name.endswith("Max") for name in renumbered)
    if "size" not in old or "size" not in new:
        return old == new
    keyword = "union" if "union" in old else "struct"
    fields = [each for each in old[keyword] if " reserved" not in each]
    kept = [
        each for each in new[keyword] if each in fields or (keyword == "struct" and " reserved" not in each)
    ]
    return bool(old["size"] == new["size"] and kept[: len(fields)] == fields)


def changed_types(old: Headers, new: Headers) -> list[str]:
    changed: list[str] = []
    for name, facts in old.types.items():
        if name not in new.types or not _fits(facts, new.types[name]) or _words(facts) & set(changed):
            changed.append(name)
    return changed


def _shape(signature: list[str]) -> list[str]:
    types = [signature[0], *(each.rsplit(" ", 1)[0] for each in signature[1:])]
    return [re.sub(r"const |\s", "", each) for each in types]


def compare(old: Headers, new: Headers, symbols: list[str], version: int) -> abi.Differences:
    types = changed_types(old, new)

    def mark(facts: Any) -> Any:
        if isinstance(facts, dict):
            return {key: mark(each) for key, each in facts.items()}
        if isinstance(facts, list):
            return [mark(each) for each in facts]
        if isinstance(facts, str):
            return re.sub(r"\w+", lambda word: word[0] + "_12" * (word[0] in types), facts)
        return facts

    renamed, changed = {}, {}
    for name, signature in old.functions.items():
        successor = re.sub(r"_v\d$", "", name)
        if successor not in new.functions or _shape(mark(signature)) != _shape(new.functions[successor]):
            changed[name] = mark(signature)
        elif successor != name:
            renamed[name] = successor
    # These serve programs older still, so the headers no longer declare them.
    changed |= {name: [] for name in symbols if name in new.functions and name not in old.functions}
    return abi.Differences(version, symbols, renamed, changed, {f"{n}_12": mark(old.types[n]) for n in types})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the committed file is out of date")
    check = parser.parse_args().check
    root = cuda_12_root()
    (version,) = re.findall(
        r"#define CUDART_VERSION +(\d+)", (root / "include/cuda_runtime_api.h").read_text()
    )
    text = render(compare(read(root), read(toolkit_root()), exported_by(runtime_library(root)), int(version)))
    if not check:
        abi.DIFFERENCES.write_text(text)
    elif abi.DIFFERENCES.read_text() != text:
        sys.exit(f"{abi.DIFFERENCES.name} is out of date. Run `uv run python -m tools.compare_runtimes`.")


if __name__ == "__main__":
    main()
