"""Rewrites the maths libraries' files in gpupool/cudaspec/abi: `python -m tools.read_maths_headers`."""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

from clang import cindex
from clang.cindex import CursorKind, TypeKind

from gpupool.cudaspec import abi
from gpupool.cudaspec.maths import LIBRARIES
from gpupool.cudaspec.maths.calls import MathsAbi, row_for
from gpupool.cudaspec.maths.rows import Library
from tools.read_headers import exported_by, render
from tools.toolkit import MATHS_HEADERS, maths_includes

NUMBERS = {1: "char", 4: "int", 8: "long"}
ARRAYS = (TypeKind.INCOMPLETEARRAY, TypeKind.CONSTANTARRAY)


@cache
def _compilers_includes() -> list[str]:
    listing = subprocess.run(["c++", "-xc++", "-E", "-v", "-"], input="", capture_output=True, text=True)
    return [f"-isystem{folder}" for folder in re.findall(r"^ (/\S+)$", listing.stderr, re.MULTILINE)]


def _flatten(cursor: Any) -> Iterator[Any]:
    for each in cursor.get_children():
        yield from _flatten(each) if each.kind == CursorKind.LINKAGE_SPEC else [each]


def parse(library: Library, major: int) -> list[Any]:
    """As C++, which alone shows the calls on half-precision numbers."""
    source = "".join(f"#include <{header}>\n" for header in library.headers)
    flags = ["-xc++", "-w", *maths_includes(major), *_compilers_includes()]
    unit = cindex.Index.create().parse("headers.cpp", flags, [("headers.cpp", source)])
    if problems := [str(diagnostic) for diagnostic in unit.diagnostics]:
        sys.exit("\n".join(problems))
    return list(_flatten(unit.cursor))


def functions_of(library: Library, declarations: list[Any]) -> dict[str, Any]:
    return {
        each.spelling: each
        for each in declarations
        if each.kind == CursorKind.FUNCTION_DECL
        and each.spelling.startswith(library.prefix)
        and not each.get_definition()
    }


def pointee(type_: Any) -> Any | None:
    """Null for a handle too, which is a name for a pointer."""
    return (
        type_.element_type if type_.kind in ARRAYS else type_.get_pointee() if "*" in type_.spelling else None
    )


def _object_kind(type_: Any) -> str | None:
    name = type_.spelling.removeprefix("const ")
    if name in ("cufftHandle", "cudaStream_t"):
        return "plan" if name == "cufftHandle" else "stream"
    return "handle" if not pointee(type_) and type_.get_canonical().kind == TypeKind.POINTER else None


def spell(type_: Any) -> list[str]:
    """How the calling convention sees it, where a complex number is one or two floating-point words."""
    if target := pointee(type_):
        size = max(target.get_canonical().get_size(), 1)
        return [f"{_object_kind(target) or ('const ' * target.is_const_qualified() + str(size))}*"]
    plain = type_.get_canonical()
    if plain.kind == TypeKind.RECORD and "Complex" in type_.spelling:
        return ["double"] * (plain.get_size() // 8)
    reals = {TypeKind.FLOAT: "float", TypeKind.DOUBLE: "double"}
    return [_object_kind(type_) or reals.get(plain.kind) or NUMBERS[plain.get_size()]]


def signature(library: Library, function: Any) -> list[str]:
    others = {library.statuses.type: "status", "const char *": "text", "void": "void"}
    result = others.get(function.result_type.spelling) or spell(function.result_type)[0]
    return [
        result,
        *(
            f"{type_} {each.spelling}{'_imaginary' * part}"
            for each in function.get_arguments()
            for part, type_ in enumerate(spell(each.type))
        ),
    ]


def _symbols(library: Library, major: int, functions: dict[str, Any]) -> set[str]:
    stubs = MATHS_HEADERS[major].glob(f"targets/*/lib/stubs/lib{library.stem}.so")
    exported = (name for stub in stubs for name in exported_by(stub))
    return {*functions, *(name for name in exported if name.startswith(library.prefix))}


def _constants(library: Library, declarations: list[Any]) -> tuple[dict[str, int], dict[str, int]]:
    enums = [each for each in declarations if each.kind == CursorKind.ENUM_DECL]
    values = [{each.spelling: each.enum_value for each in enum.get_children()} for enum in enums]
    (statuses,) = (each for each in values if library.statuses.failed in each)
    named = set(re.findall(r"\bCU[A-Z0-9_]+", repr(library.rows)))
    return statuses, {name: value for each in values for name, value in each.items() if name in named}


def read(library: Library) -> MathsAbi:
    declarations = parse(library, 13)
    functions, older = functions_of(library, declarations), functions_of(library, parse(library, 12))
    served = {name: signature(library, each) for name, each in functions.items() if row_for(library, name)}
    for name in served.keys() & older.keys():
        types = (
            [each.split()[-2:][0] for each in one] for one in (served[name], signature(library, older[name]))
        )
        if len({tuple(each) for each in types}) > 1:
            sys.exit(f"{name} differs between CUDA 12 and 13, so one row cannot serve both.")
    symbols = _symbols(library, 13, functions) | _symbols(library, 12, older)
    return MathsAbi(sorted(symbols), dict(sorted(served.items())), *_constants(library, declarations))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the committed files are out of date")
    check = parser.parse_args().check
    for library in LIBRARIES:
        path, text = abi.FOLDER / f"{library.stem.lower()}.json", render(read(library))
        if not check:
            path.write_text(text)
        elif path.read_text() != text:
            sys.exit(
                f"{path.name} differs from the headers. Run `uv run python -m tools.read_maths_headers`."
            )


if __name__ == "__main__":
    main()
