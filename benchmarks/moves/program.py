"""A running workload. No wait for it is endless, so that one which hangs costs only its own part."""

import os
import queue
import secrets
import subprocess
import threading
from contextlib import suppress
from typing import Literal, Self

from benchmarks.pool import GPUPOOL

Way = Literal["native", "local", "remote"]
NODES = {"local": "node1", "remote": "node2"}
PATIENCE = 60


class Failed(Exception):
    pass


class Program:
    def __init__(self, way: Way, *command: object) -> None:
        self.session = f"{way}-{secrets.token_hex(4)}"
        prefix = (
            [] if way == "native" else [*GPUPOOL, "run", "--name", self.session, "--node", NODES[way], "--"]
        )
        self.process = subprocess.Popen(
            [*prefix, *map(str, command)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.process.terminate()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
        assert self.process.stdin
        self.process.stdin.close()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as output:
            for line in output:
                self._lines.put(line)
        self._lines.put("")

    def tell(self, order: object) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), f"{order}\n".encode())

    def read_line(self, patience: float = PATIENCE) -> str:
        try:
            line = self._lines.get(timeout=patience)
        except queue.Empty:
            raise Failed(f"the program {self.session} was silent for {patience} s") from None
        if not line:
            raise Failed(f"the program {self.session} ended with status {self.process.wait(PATIENCE)}")
        return line
