"""Facts about the binary interfaces: symbols, argument types, constants and struct layouts.

`python -m tools.read_headers` writes them from the pinned headers, for the calls that the tables name.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent
DIFFERENCES = FOLDER / "runtime_12.json"


@dataclass(frozen=True)
class Abi:
    symbols: list[str]  # all that the real library exports
    functions: dict[str, list[str]]  # the result's type, then "type name" for each parameter
    types: dict[str, dict[str, Any]]  # in an order in which C can define them
    versions: dict[str, dict[str, int]]  # for cuGetProcAddress: each symbol's first CUDA version


@dataclass(frozen=True)
class Differences:
    """How CUDA 12's runtime differs from 13's. `python -m tools.compare_runtimes` writes it."""

    version: int
    symbols: list[str]
    renamed: dict[str, str]  # calls that are 13's under another name
    functions: dict[str, list[str]]  # calls that changed or are gone
    types: dict[str, dict[str, Any]]  # that changed, each as NAME_12


def load(library: str) -> Abi:
    return Abi(**json.loads((FOLDER / f"{library}.json").read_text()))


def load_differences() -> Differences:
    return Differences(**json.loads(DIFFERENCES.read_text()))
