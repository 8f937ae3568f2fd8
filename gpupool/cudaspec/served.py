"""Which symbols of the real libraries are served, with those that follow from the tables."""

import re

from gpupool.cudaspec import abi, driver, runtime
from gpupool.cudaspec.runtime_12 import ADAPTED


def plain(symbol: str) -> str:
    """The symbol whose twin this one is, in a build with `--default-stream per-thread`."""
    return re.sub(r"_pt(sz|ds)$", "", symbol)


def _with_twins(served: set[str], symbols: list[str]) -> set[str]:
    return {symbol for symbol in symbols if plain(symbol) in served}


def driver_symbols() -> set[str]:
    return _with_twins({*(row.name for row in driver.FORWARDED), *driver.IN_SHIM}, abi.load("driver").symbols)


def all_runtime_symbols(major: int) -> list[str]:
    return abi.load_differences().symbols if major == 12 else abi.load("runtime").symbols


def runtime_symbols(major: int) -> set[str]:
    if major == 12:
        return set(runtime_12_functions())
    return _with_twins({*runtime.IN_SHIM, *runtime.COMPILER_CALLS}, all_runtime_symbols(major))


def runtime_12_functions() -> dict[str, str]:
    """For each served symbol of CUDA 12's runtime, the function in the shim: 13's own, or an adapter."""
    differences, served = abi.load_differences(), runtime_symbols(13)
    functions = {}
    for symbol in differences.symbols:
        call = plain(symbol)
        successor = differences.renamed.get(call, call) + symbol.removeprefix(call)
        if call in ADAPTED:
            functions[symbol] = f"cuda12_{symbol}"
        elif call not in differences.functions and successor in served:
            functions[symbol] = successor
    return functions
