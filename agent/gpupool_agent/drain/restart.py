"""The agent's start afresh, in its own process: the only sure way to unload NVIDIA's libraries."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

_MARK = "GPUPOOL_AGENT_RESTARTED"


def restart() -> NoReturn:
    """The process keeps its id, so a service manager notices nothing."""
    # Python's own descriptors close by themselves, but a library's may not.
    for descriptor in _descriptors():
        if descriptor > 2:
            with suppress(OSError):
                os.set_inheritable(descriptor, False)
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {_MARK: "1"})


def has_restarted() -> bool:
    return _MARK in os.environ


def holds_device_files() -> bool:
    """Whether this process keeps NVIDIA's kernel module in use."""
    targets = Path("/proc/self/maps").read_text(errors="replace").split()
    for descriptor in _descriptors():
        with suppress(OSError):
            targets.append(str(Path(f"/proc/self/fd/{descriptor}").readlink()))
    return any("/dev/nvidia" in target for target in targets)


def _descriptors() -> list[int]:
    return [int(path.name) for path in Path("/proc/self/fd").iterdir()]
