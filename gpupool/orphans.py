"""Keeps a child from outliving its parent."""

import ctypes
import os
import signal

_PR_SET_PDEATHSIG = 1

_prctl = ctypes.CDLL(None).prctl


def follow_parent(parent: int, orphan_signal: signal.Signals) -> None:
    """Called in the child, whose parent may have gone already."""
    _prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(orphan_signal))
    if os.getppid() != parent:
        os._exit(1)
