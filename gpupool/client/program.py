"""Runs the user's program as a child whose streams, signals and exit status pass straight through."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from gpupool import native
from gpupool.errors import PoolError

FORWARDED = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGCONT,
}
SENT_BY_KERNEL = 0x80


def locate(name: str) -> str:
    if path := shutil.which(name):
        return path
    if "/" not in name:
        advice = f"Write ./{name} for the one in this folder." if Path(name).is_file() else "Check its name."
        raise PoolError(f"there is no program {name!r} on PATH. {advice}")
    if not os.access(name, os.F_OK):
        raise PoolError(f"there is no program {name!r}. Check its path.")
    raise PoolError(f"{name!r} is not an executable file. Name a program, or try `chmod +x`.")


def shim_environment(settings: Mapping[str, str]) -> dict[str, str]:
    environment = {**os.environ, **settings}
    for variable, first in (("LD_AUDIT", native.AUDIT_LIBRARY), ("LD_LIBRARY_PATH", native.SHIM_FOLDER)):
        environment[variable] = ":".join(filter(None, (str(first), environment.get(variable))))
    return environment


def hold_signals() -> Iterable[int]:
    """Keeps signals for `wait` to take. Call it before any thread starts. Returns the mask as it was."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, children leave no status
    return signal.pthread_sigmask(signal.SIG_BLOCK, {*FORWARDED, signal.SIGCHLD})


def start(
    path: str, command: list[str], environment: Mapping[str, str], mask: Iterable[int]
) -> subprocess.Popen[bytes]:
    """It forks, so this too comes before any thread. posix_spawn would leave libc's own signals ignored."""
    try:
        return subprocess.Popen(
            command,
            executable=path,
            env=environment,
            close_fds=False,
            preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, mask),
        )
    except OSError as error:
        raise PoolError(
            f"cannot start {command[0]!r} ({error.strerror}). "
            "Check that it is built for this machine, or is a script whose #! line is right."
        ) from None


def wait(program: subprocess.Popen[bytes]) -> int:
    """Returns its exit code, or minus the signal that killed it."""
    while (status := program.poll()) is None:
        info = signal.sigwaitinfo({*FORWARDED, signal.SIGCHLD})
        # A terminal's keys reach the whole process group by themselves, but its hang-up may not.
        from_keyboard = info.si_code == SENT_BY_KERNEL and info.si_signo in (signal.SIGINT, signal.SIGQUIT)
        if info.si_signo in FORWARDED and not from_keyboard:
            program.send_signal(info.si_signo)
    return status
