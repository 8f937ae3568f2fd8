"""Runs a batch system's own commands."""

import os
import subprocess

from gpupool.errors import PoolError

PATIENCE_SECONDS = 120
# A person's defaults could hide jobs that run, whose GPUs would then be given to others.
_DEFAULTS = ("SQUEUE_", "SCONTROL_", "SLURM_CLUSTERS")


def ask(*command: str, with_errors: bool = False) -> str:
    try:
        done = subprocess.run(
            command,
            env={name: value for name, value in os.environ.items() if not name.startswith(_DEFAULTS)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PATIENCE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise PoolError(f"cannot run {command[0]} ({error}). Check the hook's PATH.") from None
    if done.returncode:
        raise PoolError(f"{command[0]} failed ({done.stderr.strip()[-200:]}). Check the batch system.")
    return done.stdout + done.stderr * with_errors
