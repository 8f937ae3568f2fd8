"""The NVML shim's header, and the symbols that it does not serve."""

from gpupool.cudaspec import abi, nvml
from gpupool.cudaspec.generate import declarations


def files() -> dict[str, str]:
    facts = abi.load("nvml")
    stubs = [f"UNSERVED({name})" for name in facts.symbols + nvml.PRIVATE_SYMBOLS if name not in nvml.SERVED]
    return {
        "nvml_abi.h": declarations.header(facts, "nvmlReturn_t"),
        "nvml_exports.c": "\n".join(['#include "exports.h"', *stubs, ""]),
    }
