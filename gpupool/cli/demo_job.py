"""One of the jobs that the demo keeps going: a `gpupool run` of examples/heat, at a leisurely pace."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from gpupool import native
from gpupool.cli.services import Service
from gpupool.wire.http import ControlPlane

ROUND_SECONDS = 0.5
_KILLED = "gpupool: the session was killed"


class Job(Service):
    def __init__(
        self, pool: ControlPlane, name: str, options: list[str], plate: list[str], seconds: float, log: Path
    ) -> None:
        self.name = name
        self._rounds = max(2, round(seconds / ROUND_SECONDS))
        self._asked = 0
        self._due_at = time.monotonic()
        self._output = bytearray()
        heat = [str(native.DEMO_PROGRAM), *plate, "--rounds", str(self._rounds), "--paced"]
        command = ["gpupool", "run", "--name", name, *options, "--", *heat]
        # It stays with this pool, whichever the user signs in to meanwhile.
        environment = {"GPUPOOL_URL": pool.url, "GPUPOOL_TOKEN": pool.token, "GPUPOOL_ALLOCATION": ""}
        log.write_bytes(b"")
        super().__init__(f"the job {name}", command, log, signal.SIGTERM, environment, subprocess.PIPE)
        assert self._process.stdin and self._process.stdout
        self._input, self._answers = self._process.stdin, self._process.stdout
        os.set_blocking(self._answers.fileno(), False)

    @property
    def has_begun(self) -> bool:
        return bool(self._output)

    @property
    def seconds_left(self) -> float:
        return (self._rounds - self._asked) * ROUND_SECONDS

    @property
    def overdue_seconds(self) -> float:
        return time.monotonic() - self._due_at

    @property
    def verdict(self) -> str | None:
        """The program's own comparison of its answer with a CPU reference."""
        self._listen()
        last = self._output.decode(errors="replace").rstrip().rpartition("\n")[2]
        return last if last.startswith(("Correct", "Wrong")) else None

    @property
    def was_killed(self) -> bool:
        return self.log is not None and _KILLED in self.log.read_text(errors="replace")

    def keep_pace(self, may_end: bool) -> None:
        """Only once the last round is done, so that none pile up while it is queued, parked or paused."""
        self._listen()
        is_waiting = self._output.count(b"\n") == self._asked < self._rounds
        if is_waiting and self.overdue_seconds >= 0 and (may_end or self._asked < self._rounds - 1):
            with suppress(BrokenPipeError):
                os.write(self._input.fileno(), b"\n")
            self._asked += 1
            self._due_at = max(self._due_at + ROUND_SECONDS, time.monotonic())

    def finish(self, deadline: float) -> None:
        super().finish(deadline)
        self._input.close()

    def _listen(self) -> None:
        with suppress(BlockingIOError):
            while chunk := os.read(self._answers.fileno(), 1 << 16):
                self._output += chunk
