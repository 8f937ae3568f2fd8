"""CUDA 12's runtime. Its library only jumps, through a table, into the shim of 13's, so both share one state.

Many calls have the same name in both, and so cannot be reached by name.
"""

from gpupool.cudaspec import abi, served
from gpupool.cudaspec.generate import declarations, twins
from gpupool.cudaspec.generate.calls import block
from gpupool.cudaspec.runtime_12 import ADAPTED, SIGNATURES


def _header(differences: abi.Differences, adapters: dict[str, list[str]]) -> str:
    """With those of the changed types that the adapters lead to."""
    text = "\n".join(declarations.prototype(name, signature) for name, signature in adapters.items())
    for name, facts in reversed(differences.types.items()):
        if f"{name} " in text:
            text = f"{declarations.definition(name, facts)}\n{text}"
    return f'#pragma once\n#include "cudart_abi.h"\n#define CUDA_12_VERSION {differences.version}\n{text}\n'


def _table(symbols: list[str], functions: dict[str, str]) -> str:
    lines = [f"SERVED({name})" for name in sorted(set(functions.values()))]
    lines += [f"static REFUSAL(refuse_{name}, {name})" for name in symbols if name not in functions]
    entries = [f"{functions.get(name, f'refuse_{name}')}," for name in symbols]
    table = block("EXPORTED int (*const gpupool_runtime_12[])(void) =", entries)
    return "\n".join(['#include "exports.h"', *lines, f"{table};", ""])


def _jumps(symbols: list[str]) -> str:
    lines = [f"JUMP({name}, gpupool_runtime_12, {index})" for index, name in enumerate(symbols)]
    return "\n".join(['#include "exports.h"', *lines, ""])


def files() -> dict[str, str]:
    differences, functions = abi.load_differences(), served.runtime_12_functions()
    signatures = differences.functions | SIGNATURES
    adapters = {f"cuda12_{name}": signatures[name] for name in ADAPTED}
    adapted = [name for name in functions.values() if served.plain(name) in adapters]
    return {
        "cudart_12_abi.h": _header(differences, adapters),
        "runtime_12_twins.c": twins.source("cudart_12_abi.h", adapted, adapters, exported=False),
        "runtime_12_table.c": _table(differences.symbols, functions),
        "runtime_12_jumps.c": _jumps(differences.symbols),
    }
