"""Fetches NVIDIA's wheels from the package index into a new set, whole or not at all."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from gpupool.errors import PoolError
from gpupool_agent.libraries import added
from gpupool_agent.libraries.sets import read_set
from gpupool_agent.libraries.wheels import Wish, requirements

SHOWN_REASON = 300


def fetch(store: Path, wishes: list[Wish]) -> Path:
    """Returns the set's entry, which is named after what it holds."""
    asked = " ".join(map(str, wishes))
    packages = requirements(wishes)
    # Wheels alone, since building anything else would run its code.
    command = [*_installer(), "--quiet", "--only-binary", ":all:", *packages]
    with added.draft_folder(store) as draft:
        target = draft / "set"
        done = _install([*command, "--target", str(target)], draft)
        if done.returncode:
            raise PoolError(
                f"cannot fetch {asked} ({_reason(done)}). Check the versions, and that this machine reaches "
                "the package index; or add a folder that holds them."
            )
        held = read_set(target)
        libraries = held.libraries() if held else []
        if lacking := {wish.library for wish in wishes} - {library.name for library in libraries}:
            raise PoolError(
                f"the wheels for {asked} hold no {' or '.join(sorted(lacking))} that gpupool serves. "
                "Name another version."
            )
        entry = store / "_".join(f"{library.name}-{library.version}" for library in libraries)
        if os.path.lexists(entry):
            entry.rename(draft / "former")
        return target.rename(entry)


def _install(command: list[str], draft: Path) -> subprocess.CompletedProcess[str]:
    """Signals wait while the installer starts, or one could end this process and leave that running."""
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))
    admit_signals = partial(signal.pthread_sigmask, signal.SIG_SETMASK, usual)
    with ExitStack() as stack:
        stack.callback(admit_signals)
        installer = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            # An installer that is interrupted then leaves nothing elsewhere either.
            env=os.environ | {"TMPDIR": str(draft), "NO_COLOR": "1"},
            umask=0o022,  # executors may run under other uids
            preexec_fn=admit_signals,
        )
        stack.callback(stack.enter_context(installer).kill)
        admit_signals()
        _, complaints = installer.communicate()
    return subprocess.CompletedProcess(command, installer.returncode, "", complaints)


def _installer() -> list[str]:
    """Neither keeps a second copy in its cache: a set runs to gigabytes."""
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--no-cache", "--python", sys.executable]
    if find_spec("pip"):
        return [sys.executable, "-P", "-m", "pip", "install", "--no-cache-dir"]
    if pip := shutil.which("pip3") or shutil.which("pip"):
        return [pip, "install", "--no-cache-dir"]
    raise PoolError(
        "fetching libraries needs uv or pip, and neither is on PATH. Install one, or add a folder."
    )


def _reason(done: subprocess.CompletedProcess[str]) -> str:
    """Warnings come first, and both installers fold their error over several lines."""
    error = re.search(
        r"^(error:|ERROR:| *\N{MULTIPLICATION SIGN})(.*)", done.stderr, re.MULTILINE | re.DOTALL
    )
    words = (error[2] if error else done.stderr).split()
    text = " ".join(word for word in words if word.isascii()).rstrip(".")
    if len(text) > SHOWN_REASON:
        return f"{text[:SHOWN_REASON]}..."
    return text or f"the installer ended with status {done.returncode}"
