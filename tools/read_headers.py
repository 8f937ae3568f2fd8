"""Rewrites gpupool/cudaspec/abi from the pinned CUDA headers: `python -m tools.read_headers [--check]`."""

import argparse
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from clang import cindex
from clang.cindex import CursorKind, TypeKind

from gpupool.cudaspec import abi, driver, runtime
from gpupool.cudaspec.served import plain
from tools.toolkit import runtime_library, toolkit_root

STANDARD_TYPES = {"size_t", "uint32_t", "uint64_t"}
GRAPHICS = ("GL", "EGL", "VDPAU")


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def exported_by(library: Path) -> list[str]:
    return sorted(re.findall(r" T (\w+)", output_of("nm", "-D", "--defined-only", str(library))))


def parse(header: str, *defines: str, root: Path | None = None) -> list[Any]:
    include = (root or toolkit_root()) / "include"
    # Without the compiler's own headers, clang takes size_t for an int and only warns.
    builtin = output_of("cc", "-print-file-name=include").strip()
    unit = cindex.Index.create().parse(include / header, ["-xc", f"-I{include}", f"-I{builtin}", *defines])
    if problems := [str(diagnostic) for diagnostic in unit.diagnostics]:
        sys.exit("\n".join(problems))
    return list(unit.cursor.get_children())


def functions_in(declarations: list[Any]) -> dict[str, Any]:
    return {
        each.spelling: each
        for each in declarations
        if each.kind == CursorKind.FUNCTION_DECL and each.spelling.startswith("cu")
    }


class TypeTable:
    """Collects the types that signatures lead to, each after those that it is made of."""

    def __init__(self) -> None:
        self.types: dict[str, dict[str, Any]] = {}
        self._names: dict[str, str] = {}

    def spell(self, type_: Any, fallback_name: str = "") -> str:
        qualifier = "const " if type_.is_const_qualified() else ""
        if type_.kind == TypeKind.POINTER:
            return f"{self.spell(type_.get_pointee())} *".replace("* *", "**")
        if type_.kind not in (TypeKind.ELABORATED, TypeKind.TYPEDEF, TypeKind.RECORD, TypeKind.ENUM):
            return str(type_.spelling)
        name = type_.get_declaration().spelling
        name = name if name.isidentifier() else fallback_name
        if type_.get_canonical().get_size() < 0:  # only ever pointed to
            return str(type_.get_canonical().spelling)
        if name not in STANDARD_TYPES and name not in self.types:
            self.types[name] = self._callback(type_) or self._describe(type_.get_canonical(), name)
        return f"{qualifier}{name}"

    def _callback(self, type_: Any) -> dict[str, Any] | None:
        if type_.get_canonical().get_pointee().kind != TypeKind.FUNCTIONPROTO:
            return None
        declaration = type_.get_declaration()
        parameters = [each.type for each in declaration.get_children() if each.kind == CursorKind.PARM_DECL]
        result = type_.get_canonical().get_pointee().get_result()
        return {"points_to_function": [self.spell(each) for each in (result, *parameters)]}

    def _describe(self, type_: Any, name: str) -> dict[str, Any]:
        if type_.kind not in (TypeKind.RECORD, TypeKind.ENUM):
            return {"same_as": type_.spelling.removeprefix("const " * (type_.kind != TypeKind.POINTER))}
        declaration = type_.get_declaration()
        if (first_name := self._names.setdefault(declaration.hash, name)) != name:
            return {"same_as": first_name}
        if type_.kind == TypeKind.ENUM:
            return {"enum": {each.spelling: each.enum_value for each in declaration.get_children()}}
        return {**self._members(type_, name), "size": type_.get_size()}

    def _members(self, record: Any, owner: str) -> dict[str, Any]:
        keyword = "union" if record.get_declaration().kind == CursorKind.UNION_DECL else "struct"
        return {keyword: [self._field(each, owner) for each in record.get_fields()]}

    def _field(self, field: Any, owner: str) -> str | dict[str, Any]:
        if not field.spelling.isidentifier():
            return self._members(field.type.get_canonical(), owner)
        type_, extent = field.type, f" : {field.get_bitfield_width()}" if field.is_bitfield() else ""
        while type_.kind == TypeKind.CONSTANTARRAY:
            type_, extent = type_.element_type, f"{extent}[{type_.element_count}]"
        return f"{self.spell(type_, f'{owner}_{field.spelling}')} {field.spelling}{extent}"

    def include(self, declarations: list[Any], names: list[str]) -> None:
        for each in declarations:
            if each.spelling in names and each.is_definition():
                self.spell(each.type)

    def signature(self, function: Any) -> list[str]:
        parameters = [f"{self.spell(each.type)} {each.spelling}" for each in function.get_arguments()]
        return [self.spell(function.result_type), *parameters]


def _typedefs(*families: str) -> dict[tuple[str, str], set[int]]:
    """The CUDA versions that changed each call, and each of its per-thread twins."""
    versions: dict[tuple[str, str], set[int]] = defaultdict(set)
    for family in families:
        text = (toolkit_root() / "include" / f"cuda{family}Typedefs.h").read_text()
        for call, version, suffix in re.findall(r"\*PFN_(\w+?)_v(\d+)(_pt\w\w)?\)", text):
            versions[call, suffix].add(int(version))
    return versions


def graphics_symbols() -> set[str]:
    """Their headers need those of OpenGL and the like, but the typedefs say enough."""
    versions, symbols = _typedefs(*GRAPHICS), set()
    for call, suffix in versions:
        names = [call, *(f"{call}_v{number}" for number in range(2, len(versions[call, ""]) + 1))]
        symbols |= {names[-1] + suffix} if suffix else set(names)
    return symbols


def first_versions(symbols: list[str]) -> dict[str, dict[str, int]]:
    """The typedefs give a call's versions in the order of its symbols: NAME, NAME_v2, NAME_v3..."""
    names = defaultdict(list)
    for name in sorted(symbols, key=plain):
        names[re.sub(r"_v\d$", "", plain(name)), name.removeprefix(plain(name))].append(name)
    table: dict[str, dict[str, int]] = defaultdict(dict)
    for (call, suffix), numbers in sorted(_typedefs("", "Profiler", *GRAPHICS).items()):
        table[call].update(zip(names[call, suffix], sorted(numbers), strict=True))
    return table


def read_driver() -> abi.Abi:
    declarations = parse("cuda.h")
    # The internal view adds the older and the per-thread symbols, but renames some parameters.
    functions = functions_in(parse("cuda.h", "-D__CUDA_API_VERSION_INTERNAL")) | functions_in(declarations)
    functions |= functions_in(parse("cudaProfiler.h"))
    symbols = sorted({*functions, *graphics_symbols()})
    served = [row.name for row in driver.FORWARDED] + driver.IN_SHIM
    table = TypeTable()
    signatures = {
        name: table.signature(functions[name]) for name in sorted({*served, *driver.USED_BY_EXECUTOR})
    }
    table.include(declarations, driver.EXTRA_TYPES)
    return abi.Abi(symbols, signatures, table.types, first_versions(symbols))


def read_runtime() -> abi.Abi:
    declarations = parse("cuda_runtime_api.h")
    functions = functions_in(declarations) | functions_in(parse("cuda_profiler_api.h"))
    table = TypeTable()
    signatures = {name: table.signature(functions[name]) for name in sorted(runtime.IN_SHIM)}
    table.include(declarations, runtime.EXTRA_TYPES)
    return abi.Abi(exported_by(runtime_library()), signatures, table.types, {})


def render(facts: object) -> str:
    """JSON with a line for each function and type, so that a change shows in a diff."""
    sections = []
    for title, content in vars(facts).items():
        if isinstance(content, dict):
            lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in content.items())
            sections.append(f' "{title}": {{\n{lines}\n }}')
        else:
            sections.append(f' "{title}": {json.dumps(content)}')
    return "{\n" + ",\n".join(sections) + "\n}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the committed files are out of date")
    check = parser.parse_args().check
    for library, facts in (("driver", read_driver()), ("runtime", read_runtime())):
        path = abi.FOLDER / f"{library}.json"
        if not check:
            path.write_text(render(facts))
        elif path.read_text() != render(facts):
            sys.exit(f"{path.name} differs from the headers. Run `uv run python -m tools.read_headers`.")


if __name__ == "__main__":
    main()
