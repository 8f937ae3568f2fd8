"""The folder for state and sign-in."""

import os
import tempfile
from pathlib import Path

SYSTEM_AGENT_SOCKET = Path("/run/gpupool/agent.sock")


def home() -> Path:
    return Path(os.environ.get("GPUPOOL_HOME") or "~/.gpupool").expanduser().absolute()


def agent_sockets() -> list[Path]:
    """Where this machine's agent may listen, in the order to try."""
    if chosen := os.environ.get("GPUPOOL_AGENT_SOCKET"):
        return [Path(chosen)]
    return [home() / "agent.sock", SYSTEM_AGENT_SOCKET]


def write_private(path: Path, content: bytes) -> None:
    """Replaces a file whole or not at all, readable by its owner alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)
