"""Headers that stand in for NVIDIA's, with just what the served calls need."""

from typing import Any

from gpupool.cudaspec.abi import Abi
from gpupool.cudaspec.generate.calls import block

PREAMBLE = """#pragma once
#include <stddef.h>
#include <stdint.h>
#define EXPORT __attribute__((visibility("default")))
"""


def _definition(name: str, facts: dict[str, Any]) -> str:
    if "same_as" in facts:
        return f"typedef {facts['same_as']} {name};"
    if "enum" in facts:
        constants = [f"{constant} = {value}," for constant, value in facts["enum"].items()]
        return f"{block('typedef enum', constants)} {name};"
    keyword = "union" if "union" in facts else "struct"
    fields = block(f"typedef {keyword}", [f"{field};" for field in facts[keyword]])
    return (
        f'{fields} {name};\n_Static_assert(sizeof({name}) == {facts["size"]}, "{name} has the wrong size");'
    )


def header(abi: Abi, status_type: str) -> str:
    types = [_definition(name, facts) for name, facts in abi.types.items()]
    prototypes = [
        f"EXPORT {result} {name}({', '.join(parameters) or 'void'});"
        for name, (result, *parameters) in abi.functions.items()
    ]
    statuses = " ".join(f"X({name})" for name in abi.types[status_type]["enum"])
    return "\n".join([PREAMBLE, *types, *prototypes, f"#define EACH_{status_type}(X) {statuses}", ""])
