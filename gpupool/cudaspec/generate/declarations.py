"""Headers that stand in for NVIDIA's, with just what the served calls need."""

from typing import Any

from gpupool.cudaspec.abi import Abi
from gpupool.cudaspec.generate.calls import block

PREAMBLE = """#pragma once
#include <stddef.h>
#include <stdint.h>
#define EXPORT __attribute__((visibility("default")))
"""


def _record(facts: dict[str, Any]) -> str:
    keyword = "union" if "union" in facts else "struct"
    return block(keyword, [f"{each if isinstance(each, str) else _record(each)};" for each in facts[keyword]])


def definition(name: str, facts: dict[str, Any]) -> str:
    if "same_as" in facts:
        return f"typedef {facts['same_as']} {name};"
    if "enum" in facts:
        constants = [f"{constant} = {value}," for constant, value in facts["enum"].items()]
        return f"{block('typedef enum', constants)} {name};"
    if "points_to_function" in facts:
        result, *parameters = facts["points_to_function"]
        return f"typedef {result} (*{name})({', '.join(parameters)});"
    check = f'_Static_assert(sizeof({name}) == {facts["size"]}, "{name} has the wrong size");'
    return f"typedef {_record(facts)} {name};\n{check}"


def prototype(name: str, signature: list[str]) -> str:
    result, *parameters = signature
    return f"{result} {name}({', '.join(parameters) or 'void'});"


def header(abi: Abi, status_type: str) -> str:
    types = [definition(name, facts) for name, facts in abi.types.items()]
    prototypes = [f"EXPORT {prototype(name, signature)}" for name, signature in abi.functions.items()]
    statuses = " ".join(f"X({name})" for name in abi.types[status_type]["enum"])
    return "\n".join([PREAMBLE, *types, *prototypes, f"#define EACH_{status_type}(X) {statuses}", ""])
