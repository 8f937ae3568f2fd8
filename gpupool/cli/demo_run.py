"""The demo's run: examples/heat on node2, moved to node1 part of the way through.

The program computes one round for each line that it is given. The demo asks for the move after a third
of the rounds and keeps the last third back until the move is done, so it lands mid-run at any speed.
"""

import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from gpupool import native
from gpupool.cli.local_pool import LocalPool
from gpupool.cli.move import follow_move
from gpupool.cli.move_text import describe
from gpupool.cli.output import printable, say
from gpupool.errors import PoolError
from gpupool.wire.api import MoveRequest, SessionView

ROUNDS = 30
CPU_PLATE = {"--size": 128, "--steps": 10}
GPU_PLATE = {"--size": 512, "--steps": 20}


class _Simulation:
    def __init__(self, program: subprocess.Popen[bytes], progress: Progress) -> None:
        assert program.stdin and program.stdout
        self.rounds_done = 0
        self._program, self._input, self._output = program, program.stdin, program.stdout
        self._progress = progress
        self._bar = progress.add_task("", total=ROUNDS)
        self._place = ""

    def now_on(self, place: str) -> None:
        self._place = place
        self._progress.update(self._bar, description=place)

    def tell(self, text: str) -> None:
        self._progress.console.print(printable(text), markup=False, highlight=False, soft_wrap=True)

    def compute_round(self) -> None:
        with suppress(BrokenPipeError):
            self._input.write(b"\n")
        if not (line := self._output.readline().decode()):
            raise PoolError(f"the simulation ended early, with status {self._program.wait()}.")
        self.rounds_done += 1
        self._progress.advance(self._bar)
        if self._progress.disable and self.rounds_done % 5 == 0:
            self.tell(f"  {self._place}: {line.strip()}")

    def compute_until(self, rounds: int) -> None:
        while self.rounds_done < rounds:
            self.compute_round()

    def verdict(self) -> str:
        """The program's own comparison of its answer with a CPU reference."""
        verdict = self._output.read().decode().strip()
        if status := self._program.wait():
            raise PoolError(f"the simulation failed its check, with status {status}. {verdict}")
        return verdict


@contextmanager
def _started(name: str, plate: dict[str, int]) -> Iterator[subprocess.Popen[bytes]]:
    arguments = [str(word) for pair in {**plate, "--rounds": ROUNDS}.items() for word in pair]
    run = ["run", "--node", "node2", "--name", name, "--", str(native.DEMO_PROGRAM), *arguments, "--paced"]
    say(f"$ gpupool {' '.join(run)}")
    command = [sys.executable, "-P", "-m", "gpupool", *run]
    # Unbuffered, so that closing its input cannot fail if it has ended already.
    with subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        try:
            yield program
        finally:
            program.terminate()


def run_and_move(pool: LocalPool) -> None:
    name = f"heat-{secrets.token_hex(2)}"
    columns = (TextColumn("{task.description:<14}"), BarColumn(), TaskProgressColumn())
    with (
        _started(name, CPU_PLATE if pool.cpu else GPU_PLATE) as program,
        Progress(*columns, disable=not sys.stdout.isatty()) as progress,
    ):
        simulation = _Simulation(program, progress)
        simulation.now_on("node2 (remote)")
        simulation.compute_until(ROUNDS // 3)

        simulation.tell(f"$ gpupool move {name} --to local")
        simulation.now_on("moving")
        for move in follow_move(pool.api, name, MoveRequest("local")):
            if move.state == "done":
                simulation.tell(describe(move))
            elif simulation.rounds_done < 2 * ROUNDS // 3:
                simulation.compute_round()
        sessions = pool.api.get("sessions", list[SessionView])
        if not any(session.name == name and session.vgpus[0].local for session in sessions):
            raise PoolError("the move was reported as done, but the session is not on this machine's node.")

        simulation.now_on("node1 (local)")
        simulation.compute_until(ROUNDS)
        verdict = simulation.verdict()
    say(verdict)
