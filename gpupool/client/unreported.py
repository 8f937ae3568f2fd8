"""How sessions ended while the control plane was away. The user's next command tells it."""

import contextlib
from pathlib import Path

import msgspec

from gpupool.errors import PoolError
from gpupool.home import home, write_private
from gpupool.wire.api import SessionEnd
from gpupool.wire.http import ControlPlane, PoolUnreachable

REPORT_SECONDS = 3.0


class _Kept(msgspec.Struct):
    url: str
    session: str
    end: SessionEnd


def _folder() -> Path:
    return home() / "unreported"


def report_end(pool: ControlPlane, session: str, end: SessionEnd) -> None:
    # At worst it learns from the agents that the leases have ended, and takes the session for lost.
    with contextlib.suppress(PoolError, OSError):
        try:
            pool.tell(f"sessions/{session}/end", end, REPORT_SECONDS)
        except PoolUnreachable:
            write_private(_folder() / f"{session}.json", msgspec.json.encode(_Kept(pool.url, session, end)))


def report_kept_ends(pool: ControlPlane) -> None:
    for path in _folder().glob("*.json"):
        with contextlib.suppress(OSError, msgspec.DecodeError):
            kept = msgspec.json.decode(path.read_bytes(), type=_Kept)
            if kept.url == pool.url:
                path.unlink()
                report_end(pool, kept.session, kept.end)
