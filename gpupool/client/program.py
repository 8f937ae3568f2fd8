"""Runs the user's program as a child whose streams, signals and exit status pass straight through."""

import ctypes
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from itertools import takewhile
from pathlib import Path

from gpupool import native
from gpupool.client.mpi_settings import without_cuda_ipc
from gpupool.errors import PoolError

STOPS = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
# From a terminal, these reach the program by themselves. Its hang-up may not.
TO_WHOLE_GROUP = {*STOPS, signal.SIGINT, signal.SIGQUIT}
HELD = {
    *TO_WHOLE_GROUP,
    signal.SIGHUP,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGCONT,
    signal.SIGCHLD,
}
SENT_BY_KERNEL = 0x80
PR_SET_PDEATHSIG = 1
# Under LD_AUDIT, glibc lays out thread-local storage before it has seen the program's libraries. Some, such
# as jemalloc, then need more than it keeps spare. Every thread's stack pays for this, so it stays small.
SPARE_THREAD_STORAGE = "glibc.rtld.optional_static_tls=4096"


def _search_path() -> str:
    return f"{native.COMMANDS_FOLDER}:{os.environ.get('PATH', os.defpath)}"


def locate(name: str, under_shim: bool = True) -> str:
    if path := shutil.which(name, path=_search_path() if under_shim else None):
        return path
    if "/" not in name:
        advice = f"Write ./{name} for the one in this folder." if Path(name).is_file() else "Check its name."
        raise PoolError(f"there is no program {name!r} on PATH. {advice}")
    if not os.access(name, os.F_OK):
        raise PoolError(f"there is no program {name!r}. Check its path.")
    raise PoolError(f"{name!r} is not an executable file. Name a program, or try `chmod +x`.")


def warn_of_hidden_vgpus(count: int) -> None:
    """A value from outside the session was often meant for this machine's own GPUs."""
    value = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    entries = [entry.strip() for entry in value.split(",")]
    shown = len(
        list(takewhile(lambda entry: re.fullmatch("[0-9]{1,9}", entry) and int(entry) < count, entries))
    )
    # What a UUID names is for the shim to say.
    goes_on = shown < len(entries) and entries[shown].startswith(("GPU-", "CPU-"))
    if entries[0].isdecimal() and shown < count and not goes_on:
        print(
            f"gpupool: CUDA_VISIBLE_DEVICES={value} hides {'some' if shown else 'all'} of the session's "
            "vGPUs, which are numbered from 0. Unset it, or change --gpus.",
            file=sys.stderr,
        )


def shim_environment(settings: Mapping[str, str]) -> dict[str, str]:
    environment = {**os.environ, **without_cuda_ipc(os.environ), **settings, "PATH": _search_path()}
    firsts = {
        "LD_AUDIT": native.AUDIT_LIBRARY,
        "LD_LIBRARY_PATH": native.SHIM_FOLDER,
        "GLIBC_TUNABLES": SPARE_THREAD_STORAGE,
    }
    for variable, first in firsts.items():
        environment[variable] = ":".join(filter(None, (str(first), environment.get(variable))))
    return environment


def hold_signals() -> Iterable[int]:
    """Keeps signals for `wait` to take. Call it before any thread starts. Returns the mask as it was."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, children leave no status
    return signal.pthread_sigmask(signal.SIG_BLOCK, HELD)


def start(
    path: str,
    command: list[str],
    environment: Mapping[str, str],
    mask: Iterable[int],
    *,
    ends_with_wrapper: bool = False,
) -> subprocess.Popen[bytes]:
    """It forks, so this too comes before any thread. posix_spawn would leave libc's own signals ignored."""

    def prepare() -> None:
        if ends_with_wrapper:
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    try:
        return subprocess.Popen(
            command, executable=path, env=environment, close_fds=False, preexec_fn=prepare
        )
    except OSError as error:
        raise PoolError(
            f"cannot start {command[0]!r} ({error.strerror}). "
            "Check that it is built for this machine, or is a script whose #! line is right."
        ) from None


def _stop_self(number: int) -> None:
    """Returns once it is continued."""
    if signal.SIGCONT not in signal.sigpending():
        signal.raise_signal(number)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        signal.pthread_sigmask(signal.SIG_BLOCK, [number])


def wait(program: subprocess.Popen[bytes], while_stopped: Callable[[], AbstractContextManager[None]]) -> int:
    """Returns its exit code, or minus the signal that killed it."""
    while (status := program.poll()) is None:
        info = signal.sigwaitinfo(HELD)
        number = info.si_signo
        if number != signal.SIGCHLD and not (info.si_code == SENT_BY_KERNEL and number in TO_WHOLE_GROUP):
            program.send_signal(number)
        if number in STOPS:
            with while_stopped():
                _stop_self(number)
    return status
