"""The folder in which a node's hooks note the GPUs that batch jobs hold, and from which its agent reads them.

They are files, so that they count whether or not the agent runs. A reboot clears them with the jobs.

holds/JOB   a `Hold`
lent.json   the GPUs that may be borrowed at all, written once the jobs that ran already have their holds
jobs/JOB    the job's variables, for its user alone
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from gpupool.errors import PoolError
from gpupool.home import write_private

DEFAULT_FOLDER = Path("/run/gpupool-batch")
_JOB = re.compile(r"[0-9][\w.\[\]@-]{0,254}", re.ASCII)

Cards = Mapping[int, str]  # UUIDs, by the agent's index


class Hold(msgspec.Struct, frozen=True):
    gpus: tuple[str, ...] | None  # UUIDs or the agent's indices; None is all of the node's
    deadline: float  # since the epoch: guests that have not left by then are ended

    def uuids(self, cards: Cards) -> set[str]:
        """A name that the node lacks may have been meant for any GPU."""
        known = {name: uuid for index, uuid in cards.items() for name in (str(index), uuid.lower())}
        if self.gpus is None or any(gpu.lower() not in known for gpu in self.gpus):
            return set(cards.values())
        return {known[gpu.lower()] for gpu in self.gpus}


class BatchFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def holds(self) -> dict[str, Hold]:
        found = {}
        for job in self._jobs_in("holds"):
            with suppress(FileNotFoundError):
                found[job] = msgspec.json.decode(self._file("holds", job).read_bytes(), type=Hold)
        return found

    def lent(self) -> Cards | None:
        try:
            return msgspec.json.decode((self.path / "lent.json").read_bytes(), type=dict[int, str])
        except FileNotFoundError:
            return None

    def hold(self, job: str, hold: Hold) -> None:
        self._publish(self._file("holds", job), msgspec.json.encode(hold), 0o644)

    def lend(self, cards: Cards) -> None:
        self._publish(self.path / "lent.json", msgspec.json.encode(cards), 0o644)

    def give_variables(self, job: str, uid: int, variables: Mapping[str, str]) -> None:
        lines = "".join(f"{name}={value}\n" for name, value in variables.items())
        self._publish(self._file("jobs", job), lines.encode(), 0o400, uid)

    def forget(self, job: str, *, older_than: float = float("inf")) -> None:
        for kind in ("holds", "jobs"):
            with suppress(FileNotFoundError):
                if (file := self._file(kind, job)).stat().st_mtime < older_than:
                    file.unlink()

    def jobs(self) -> set[str]:
        return {*self._jobs_in("holds"), *self._jobs_in("jobs")}

    def _jobs_in(self, kind: str) -> list[str]:
        try:
            return [file.name for file in (self.path / kind).iterdir() if _JOB.fullmatch(file.name)]
        except FileNotFoundError:
            return []

    def _file(self, kind: str, job: str) -> Path:
        if not _JOB.fullmatch(job):
            raise PoolError(f"{job[:80]!r} is not a job's id. Give one like 1234 or 1234.server.")
        return self.path / kind / job

    def _publish(self, file: Path, content: bytes, mode: int, uid: int = -1) -> None:
        for folder in (self.path, file.parent):
            folder.mkdir(parents=True, exist_ok=True)
            folder.chmod(0o755)
        draft = file.with_name(f".draft-{os.getpid()}")
        write_private(draft, content)
        os.chown(draft, uid, -1)
        draft.chmod(mode)
        draft.replace(file)
