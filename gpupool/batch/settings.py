"""The hooks' settings. A node that only lends GPUs needs none."""

import os
import stat
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from gpupool.addresses import pool_url
from gpupool.durations import parse_seconds
from gpupool.errors import PoolError
from gpupool.wire.holds import DEFAULT_FOLDER, BatchFolder
from gpupool.wire.http import ControlPlane

DEFAULT_PATH = Path("/etc/gpupool/batch.toml")
DEFAULT_LEAVE_SECONDS = 90


class _Written(msgspec.Struct, forbid_unknown_fields=True, rename="kebab"):
    url: str = ""
    token: str = ""
    cluster: str = ""
    add_users: bool = True
    wait: str | int = "10min"  # a bare number is read too, to be refused for its lack of a unit
    leave_within: str | int = f"{DEFAULT_LEAVE_SECONDS}s"
    gpus: list[int | str] = []


@dataclass(frozen=True)
class Settings:
    path: Path
    url: str
    token: str = field(repr=False)
    cluster: str
    add_users: bool
    wait: float  # for the pool's GPUs
    leave_within: float  # for guests, of a borrowed GPU
    gpus: tuple[str, ...]  # the agent's index or the UUID of each of the batch system's GPUs, in its order

    def pool(self) -> ControlPlane:
        if not (self.url and self.token and self.token.isascii() and self.token.isprintable()):
            raise PoolError(f"{self.path} must give the pool's `url` and an operator's `token`. Add them.")
        if self.path.stat().st_mode & stat.S_IRWXO:
            raise PoolError(f"every user can read the token in {self.path}. Run `chmod o= {self.path}`.")
        return ControlPlane(pool_url(self.url), self.token)


def read_settings() -> Settings:
    path = Path(os.environ.get("GPUPOOL_BATCH_SETTINGS") or DEFAULT_PATH)
    try:
        keys = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
        names = [key.lower().replace("_", "-") for key in keys]
        written = msgspec.convert(dict(zip(names, keys.values(), strict=True)), _Written)
        gpus = tuple(str(gpu).strip() for gpu in written.gpus)
        _require_distinct(names)
        _require_distinct([f"the GPU {gpu.lower()}" for gpu in gpus])
        return Settings(
            path,
            written.url.strip(),
            written.token.strip(),
            written.cluster.strip().lower(),
            written.add_users,
            parse_seconds(str(written.wait)),
            parse_seconds(str(written.leave_within)),
            gpus,
        )
    except (OSError, ValueError, msgspec.ValidationError, PoolError) as error:
        raise PoolError(f"cannot use {path} ({str(error).rstrip('.')}). Correct it.") from None


def _require_distinct(names: list[str]) -> None:
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"{repeated} is given twice")


def batch_folder() -> BatchFolder:
    return BatchFolder(Path(os.environ.get("GPUPOOL_BATCH_FOLDER") or DEFAULT_FOLDER))
