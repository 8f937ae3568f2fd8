"""Makes what is compiled against this machine's glibc load on the oldest supported one.

A function that has a later version too is asked for in the version of that time. One that did not exist
then is defined in gpupool/native/old_glibc. `python -m tools.old_glibc FOLDER` prints a wheel's platform.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from gpupool.supported_systems import OLDEST_GLIBC
from tools.toolchain import ROOT, run_binutil, run_compiler

ADDITIONS = ROOT / "gpupool/native/old_glibc"
# glibc 2.34 took these into libc. It keeps their names, but the linker no longer asks for them.
THREADS, LOADER = "libpthread.so.0", "libdl.so.2"
_DEFINED = re.compile(r" \d+ +(\w+)@@?GLIBC_([\d.]+)$", re.MULTILINE)

Version = tuple[int, ...]


def _version(text: str) -> Version:
    return tuple(map(int, text.split(".")))


def _older_versions() -> dict[str, str]:
    versions: defaultdict[str, list[str]] = defaultdict(list)
    for library in ("libc.so.6", "libm.so.6"):
        symbols = run_binutil("readelf", "-W", "--dyn-syms", run_compiler(f"-print-file-name={library}"))
        for name, version in _DEFINED.findall(symbols):
            versions[name].append(version)
    del versions["__libc_start_main"]  # program_start.c has to do more than choose
    older = {}
    for name, known in versions.items():
        old_enough = [version for version in known if _version(version) <= OLDEST_GLIBC]
        if 0 < len(old_enough) < len(known):
            older[name] = max(old_enough, key=_version)
    return older


def write_header(folder: Path) -> Path:
    """To be read before every source file."""
    lines = [f'#include "{ADDITIONS / "additions.h"}"']
    lines += [f'__asm__(".symver {name}, {name}@GLIBC_{old}");' for name, old in _older_versions().items()]
    header = folder / "old_glibc.h"
    header.write_text("\n".join(lines) + "\n")
    return header


def write_archive(folder: Path, flags: list[str]) -> Path:
    """An archive, so that each part gets only what it uses."""
    objects = {source: folder / f"old_glibc_{source.stem}.o" for source in sorted(ADDITIONS.glob("*.c"))}
    for source, output in objects.items():
        run_compiler(*flags, "-fPIC", "-fvisibility=hidden", "-c", source, "-o", output)
    archive = folder / "old_glibc.a"
    run_binutil("ar", "rcs", archive, *objects.values())
    return archive


def link_flags(libraries: Iterable[str]) -> list[str]:
    return ["-Wl,--push-state,--no-as-needed", *(f"-l:{name}" for name in libraries), "-Wl,--pop-state"]


def elf_files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file() and path.read_bytes()[:4] == b"\x7fELF"]


def platform_tag(folder: Path) -> str:
    """A wheel's tag for the files there. It promises other systems only what their symbols bear out."""
    files = elf_files(folder)
    needs = set(re.findall(r"Name: GLIBC_(\S+)", run_binutil("readelf", "-W", "--version-info", *files)))
    if later := sorted(need for need in needs if not need[0].isdigit() or _version(need) > OLDEST_GLIBC):
        print(f"gpupool: this wheel is for this system alone: it needs GLIBC_{later[-1]}.", file=sys.stderr)
        return "linux_x86_64"
    return "manylinux_{}_{}_x86_64".format(*OLDEST_GLIBC)


if __name__ == "__main__":
    print(platform_tag(Path(sys.argv[1])))
