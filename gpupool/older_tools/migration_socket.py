"""`mrcudaexec --sock-path`: a UNIX socket that takes one line on each connection, and answers with one."""

import os
import re
import socket
import threading
from contextlib import suppress
from pathlib import Path

from gpupool.client.orders import move_to
from gpupool.errors import PoolError
from gpupool.older_tools.reading import shown
from gpupool.wire.api import SessionView
from gpupool.wire.http import ControlPlane

LONGEST_COMMAND = 512
FIRST_BYTE_SECONDS = 60.0
LINE_END_SECONDS = 1.0  # a sender may leave it out, and wait for the answer
# The lone 1 is mrCUDA's own signal.
_COMMAND = r"(?i)1|migrate(?:\s+(?P<vgpu>[0-9]{1,9}))?(?:\s+(?:to\s+)?(?P<place>\S+))?"


class MigrationSocket:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._listener = socket.socket(socket.AF_UNIX)
        advice = "Name another with --sock-path."
        try:
            if path.is_socket():
                with socket.socket(socket.AF_UNIX) as trial, suppress(ConnectionRefusedError):
                    trial.connect(str(path))
                    raise PoolError(f"another program listens at {path}. {advice}")
                path.unlink()
            elif path.exists():
                raise PoolError(f"{path} exists and is not a socket. {advice}")
            os.fchmod(self._listener.fileno(), 0o600)  # the file is made with the socket's mode
            self._listener.bind(str(path))
            self._listener.listen()
        except OSError as error:
            raise PoolError(f"cannot listen at {path} ({error.strerror or error}). {advice}") from None

    def close(self) -> None:
        self._path.unlink(missing_ok=True)

    def serve(self, pool: ControlPlane, session: str) -> None:
        def accept() -> None:
            while True:
                connection, _ = self._listener.accept()
                threading.Thread(target=_answer, args=(connection, pool, session), daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()


def _answer(connection: socket.socket, pool: ControlPlane, session: str) -> None:
    with connection, suppress(OSError):
        if command := _hear(connection):
            try:
                answer = f"ok: {_migrate(command, pool, session)}"
            except PoolError as error:
                answer = f"error: {error}"
            connection.sendall(f"{answer}\n".encode())


def _hear(connection: socket.socket) -> str:
    heard = b""
    connection.settimeout(FIRST_BYTE_SECONDS)
    with suppress(TimeoutError):
        while b"\n" not in heard and (more := connection.recv(LONGEST_COMMAND - len(heard))):
            heard += more
            connection.settimeout(LINE_END_SECONDS)
    return heard.partition(b"\n")[0].decode(errors="replace").strip()


def _migrate(command: str, pool: ControlPlane, session: str) -> str:
    if not (words := re.fullmatch(_COMMAND, command)):
        raise PoolError(f"{shown(command)} is not a command. Write: migrate [VGPU] [local|NODE|NODE:INDEX]")
    if not (vgpus := pool.get(f"sessions/{session}", SessionView).vgpus):
        raise PoolError("the program has no GPU yet.")
    numbers = [int(words["vgpu"])] if words["vgpu"] else range(len(vgpus))
    if numbers[-1] >= len(vgpus):
        raise PoolError(f"there is no vGPU {numbers[-1]}: the last is {len(vgpus) - 1}.")
    place = "local" if (words["place"] or "local").lower() == "local" else words["place"]
    outcomes: list[str] = []
    for number in numbers:
        vgpu = vgpus[number]
        is_there = vgpu.local if place == "local" else place in (vgpu.node, vgpu.gpu)
        try:
            gpu = vgpu.gpu if is_there else move_to(pool, session, number, place).destination
        except PoolError as error:
            raise PoolError(", ".join([*outcomes, f"vGPU {number} stays on {vgpu.gpu}: {error}"])) from None
        outcomes.append(f"vGPU {number} is on {gpu}")
    return ", ".join(outcomes)
