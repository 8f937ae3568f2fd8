"""A `gpupool run` that a test steers from checkpoint to checkpoint."""

import secrets
import tempfile
from itertools import cycle

import psutil

from gpupool.wire.api import MoveRequest, MoveView
from tests.support.pool import wait_until


class Run:
    def __init__(self, pool, *command, node="node2", options=()):
        self.pool = pool
        self.name = f"run-{secrets.token_hex(4)}"
        self._stderr = tempfile.TemporaryFile("w+")  # noqa: SIM115
        placement = ["--node", node] if node else []
        self.wrapper = pool.start(
            "run",
            "--name",
            self.name,
            *placement,
            *options,
            "--",
            *command,
            stderr=self._stderr,
            process_group=0,  # as a shell would; job control passes over a group with no parent outside
        )
        self.stdout = ""

    def reach_checkpoint(self):
        """False if the program's output ends first."""
        for line in self.wrapper.stdout:
            self.stdout += line
            if line == "checkpoint\n":
                return True
        return False

    def at_checkpoint(self):
        assert self.reach_checkpoint(), self.stderr
        return self

    def go_on(self):
        self.wrapper.stdin.write("\n")
        self.wrapper.stdin.flush()

    def finish(self):
        """Lets it run to its end, and returns the exit status."""
        self.wrapper.stdin.close()
        self.stdout += self.wrapper.stdout.read()
        return self.wrapper.wait(60)

    def finish_well(self):
        assert (self.finish(), self.stdout.splitlines()[-1:]) == (0, ["ok"]), self.stderr

    def finish_moved(self, route):
        """Moves it at each checkpoint, round the route."""
        places = cycle(route)
        while self.reach_checkpoint():
            self.move(next(places))
            self.go_on()
        self.finish_well()

    @property
    def stderr(self):
        self._stderr.seek(0)
        return self._stderr.read()

    @property
    def complaints(self):
        return [line for line in self.stderr.splitlines() if line.startswith("gpupool: ")]

    @property
    def session(self):
        (session,) = (each for each in self.pool.sessions(all=True) if each["name"] == self.name)
        return session

    @property
    def nodes(self):
        return [vgpu["node"] for vgpu in self.session["vgpus"]]

    def children(self):
        """The program first, then the wrapper's relays."""
        children = psutil.Process(self.wrapper.pid).children()
        return sorted(children, key=lambda child: "gpupool.wire.relay" in child.cmdline())

    def start_move(self, to, vgpu=0):
        return self.pool.api.post(f"sessions/{self.name}/moves", MoveRequest(to, vgpu), MoveView)

    def outcome(self, move):
        def ended():
            latest = self.pool.api.get(f"moves/{move.id}", MoveView)
            return latest if latest.state in ("done", "failed") else None

        return wait_until(ended, "the move to end", timeout=90)

    def try_move(self, to, vgpu=0):
        return self.outcome(self.start_move(to, vgpu))

    def move(self, to, vgpu=0):
        move = self.try_move(to, vgpu)
        assert move.state == "done", move.reason
        return move


def let_the_grace_period_pass(pool):
    """A session that is abandoned now shows when it has."""
    clock = Run(pool, "sh", "-c", "echo checkpoint; read line").at_checkpoint()
    clock.wrapper.kill()
    clock.wrapper.stdin.close()
    wait_until(lambda: clock.session["state"] == "lost", "the grace period to pass")
