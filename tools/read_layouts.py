"""Adds releases of the static runtime to those that are served when stripped.

`python -m tools.read_layouts PATH/libcudart_static.a...`
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from gpupool.cudaspec import layouts
from gpupool.cudaspec.layouts import Layout
from tools.read_headers import output_of

PRINT_VERSION = """
#include <stdio.h>
int cudaRuntimeGetVersion(int *);
int main(void) { int version = 0; cudaRuntimeGetVersion(&version); printf("%d", version); }
"""


def _version_of(archive: Path) -> int:
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "version.c"), Path(folder, "version")
        source.write_text(PRINT_VERSION)
        subprocess.run(["cc", source, archive, "-pthread", "-ldl", "-lrt", "-o", program], check=True)
        return int(output_of(str(program)))


def read_layout(archive: Path) -> Layout:
    listing = output_of("objdump", "--section-headers", "--syms", str(archive))
    (size,) = re.findall(r"^ +\d+ \.text +(\w+)", listing, re.MULTILINE)
    functions = re.findall(r"^(\w+) g +F (\S+)\s.* ((?:__)?cuda[A-Z]\w*)$", listing, re.MULTILINE)
    if any(section != ".text" or int(offset, 16) % layouts.ALIGNMENT for offset, section, _ in functions):
        sys.exit(
            f"the entry points of {archive} are not aligned in one section, so they have no fixed layout."
        )
    return Layout(
        _version_of(archive), int(size, 16), {name: int(offset, 16) for offset, _, name in functions}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", nargs="+", type=Path)
    known = layouts.load()
    for archive in parser.parse_args().archives:
        layout = read_layout(archive)
        starts = set(layout.entries.values())
        twin = next((each for each in known if set(each.entries.values()) == starts), None)
        if not twin:
            known.append(layout)
        elif (twin.version, twin.entries) != (layout.version, layout.entries):
            sys.exit(f"{archive} could not be told from a runtime of version {twin.version}.")
    layouts.save(known)


if __name__ == "__main__":
    main()
