"""Regenerates the committed PTX, which spares users nvcc: `python -m tools.compile_ptx [--check]`."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.toolkit import nvcc

ROOT = Path(__file__).parent.parent
SOURCES = (
    "examples/heat/heat.cu",
    "agent/executor/moves/survey.cu",
    "agent/executor/mirrors/kernels.cu",
    "agent/gpupool_agent/self_test/known_answer.cu",
)


def compile_ptx(source: Path) -> str:
    """PTX for the oldest GPUs that CUDA 13 supports; the driver compiles it for any later one."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "kernel.ptx"
        try:
            nvcc("-ptx", "-arch=compute_75", source, "-o", output)
        except subprocess.CalledProcessError:
            sys.exit(f"gpupool: {source} did not compile; nvcc's messages are above.")
        ptx = output.read_text()
    # The names of what is private to a file hold a hash of the file's path.
    ptx = re.sub(r"(_INTERNAL_|_GLOBAL__N__)[0-9a-f]{8}", r"\g<1>00000000", ptx)
    # What comes before the version is a banner that names the compiler's build.
    return ptx[ptx.index(".version") :].rstrip() + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if any is out of date")
    parser.add_argument(
        "sources", nargs="*", type=Path, metavar="FILE.cu", help=f"default: {', '.join(SOURCES)}"
    )
    arguments = parser.parse_args()
    stale = []
    for source in arguments.sources or [ROOT / name for name in SOURCES]:
        ptx, committed = compile_ptx(source), source.with_suffix(".ptx")
        if not arguments.check:
            committed.write_text(ptx)
        elif not committed.exists() or committed.read_text() != ptx:
            stale.append(str(committed))
    if stale:
        sys.exit(f"gpupool: out of date: {', '.join(stale)}. Run `python -m tools.compile_ptx`.")


if __name__ == "__main__":
    main()
