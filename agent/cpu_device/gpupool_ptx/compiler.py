"""Runs the machine's C compiler on a translated kernel."""

import os
import shlex
import subprocess
from pathlib import Path

from gpupool_ptx.errors import NoCompilerError, UnsupportedError

_INCLUDE = Path(__file__).parent / "include"
# PTX rounds after each instruction, lets integers wrap, and has no types in memory.
_SEMANTICS = ["-std=gnu11", "-ffp-contract=off", "-fno-math-errno", "-fwrapv", "-fno-strict-aliasing"]
_LIBRARY = ["-shared", "-fPIC", "-fvisibility=hidden", "-pipe", "-w"]
# Beyond this many lines, -O2 takes longer to compile than it is likely to save.
_LARGE_SOURCE = 4000


def processor_flags() -> list[str]:
    """Lets the compiler use instructions in place of libm's slower, equally exact, fma and rounding."""
    with Path("/proc/cpuinfo").open() as lines:
        features = next((line.split() for line in lines if line.startswith("flags")), [])
    return [flag for feature, flag in (("fma", "-mfma"), ("popcnt", "-mpopcnt")) if feature in features]


def compile_kernel(source: str, output: Path) -> None:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    level = "-O1" if source.count("\n") > _LARGE_SOURCE else "-O2"
    flags = [level, *_SEMANTICS, *_LIBRARY, *processor_flags(), f"-I{_INCLUDE}"]
    command = [*compiler, *flags, "-x", "c", "-", "-lm", "-o", str(output)]
    try:
        done = subprocess.run(command, input=source, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise NoCompilerError(
            f"the CPU device needs a C compiler, and cannot run `{compiler[0]}` ({error.strerror}). "
            "Install gcc on the node, or name a compiler in its agent's CC."
        ) from error
    if done.returncode:
        lines = done.stderr.splitlines() or [f"exit status {done.returncode}"]
        reason = next((line for line in lines if "error" in line), lines[-1])
        raise UnsupportedError(f"code that `{compiler[0]}` did not compile ({reason})")
