"""Rewrites gpupool/cudaspec/abi/nvml.json from the pinned nvml.h: `python -m tools.read_nvml_header`."""

from clang.cindex import CursorKind

from gpupool.cudaspec import abi, nvml
from tools.read_headers import TypeTable, parse, render

RECORD = abi.FOLDER / "nvml.json"


def read_nvml() -> str:
    # This view adds the older versions of calls.
    declarations = parse("nvml.h", "-DNVML_NO_UNVERSIONED_FUNC_DEFS")
    functions = {each.spelling: each for each in declarations if each.kind == CursorKind.FUNCTION_DECL}
    table = TypeTable()
    signatures = {name: table.signature(functions[name]) for name in sorted(nvml.SERVED)}
    table.include(declarations, nvml.EXTRA_TYPES)
    return render(abi.Abi(sorted(functions), signatures, table.types, {}))


if __name__ == "__main__":
    RECORD.write_text(read_nvml())
