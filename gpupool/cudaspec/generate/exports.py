"""The rest of a library's symbols, which say that they are not served, and the table of all by name."""

import re

from gpupool.cudaspec.abi import Abi
from gpupool.cudaspec.generate.calls import block


def unserved(abi: Abi, served: set[str]) -> str:
    lines = [f"{'SERVED' if name in served else 'UNSERVED'}({name})" for name in abi.symbols]
    return "\n".join(['#include "exports.h"', *lines, ""])


def lookup_table(abi: Abi) -> str:
    """For cuGetProcAddress."""
    entries = []
    for symbol in abi.symbols:
        call = re.sub(r"(_v\d)?(_pt\w\w)?$", "", symbol)
        per_thread = "true" if symbol.endswith(("_ptds", "_ptsz")) else "false"
        since = abi.versions[call][symbol]
        entries.append(f'{{"{call}", {since}, {per_thread}, {symbol}}},')
    return f"{block('const EntryPoint entry_points[] =', [*entries, '{0}'])};\n"
