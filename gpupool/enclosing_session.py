"""gpupool's own commands may be started inside a session, from a shell under `gpupool run` for one.

They must see the machine's real GPUs, and must not hand the shim on to executors.
"""

import os
import sys

SETTINGS = (
    "GPUPOOL_SESSION_SOCKET",
    "GPUPOOL_MONITOR_SOCKET",
    "GPUPOOL_VGPUS",
    "GPUPOOL_SWITCH_THRESHOLD",
    "GPUPOOL_BATCH_SIZE",
)
SEARCH_LISTS = ("LD_AUDIT", "LD_PRELOAD", "LD_LIBRARY_PATH", "PATH")
# The session may be of another installation.
SHIM_MARK = "/gpupool/native/built/"


def leave_enclosing_session() -> None:
    """Starts this command afresh without the shim, if it has one. The loader cannot be told to drop it."""
    if "GPUPOOL_SESSION_SOCKET" not in os.environ:
        return
    environment = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    for name in SEARCH_LISTS:
        if name in environment:
            kept = [entry for entry in environment.pop(name).split(":") if SHIM_MARK not in entry]
            environment |= {name: ":".join(kept)} if kept else {}
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)
