"""The systems that gpupool runs on. The build reads this file too, so it imports nothing of the project."""

import os
import sys

OLDEST_GLIBC = (2, 28)
_NAMES = {"darwin": "macOS", "win32": "Windows"}


def exit_unless_supported(status: int = 1) -> None:
    """For a command to call first, before it imports what other systems lack."""
    if system := _unsupported_system():
        oldest = ".".join(map(str, OLDEST_GLIBC))
        print(
            f"gpupool: this is {system}. Only Linux on x86-64 with glibc {oldest} or later is supported, "
            "such as Rocky 8, Debian 10 or Ubuntu 20.04.",
            file=sys.stderr,
        )
        sys.exit(status)


def _unsupported_system() -> str | None:
    """Not by the module `platform`, which takes milliseconds to import."""
    if (system := sys.platform) != "linux":
        return _NAMES.get(system, system)
    if (machine := os.uname().machine) != "x86_64":
        return f"Linux on {machine}"
    if sys.maxsize < 1 << 32:
        return "a 32-bit Python"
    try:
        library = os.confstr("CS_GNU_LIBC_VERSION")
    except (ValueError, OSError):
        library = None
    if not library:
        return "Linux with another C library, such as musl"
    major, minor = library.removeprefix("glibc ").partition("-")[0].split(".")[:2]
    return f"Linux with {library}" if (int(major), int(minor)) < OLDEST_GLIBC else None
