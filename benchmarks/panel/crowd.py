"""A real server with a crowd of stand-in agents and sessions, to time the panel against and to look at."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from benchmarks.panel.messages import Command, Plan, Ready, SetChurn, SetLoad
from benchmarks.scheduling.crowd import GPUS_OF_A_NODE, NODES
from gpupool.wire.api import SignInLink
from gpupool.wire.http import ControlPlane

SESSIONS = 2000

_REPOSITORY = Path(__file__).parents[2]


class Stores(NamedTuple):
    """For a server with web workers."""

    database: str  # the URL of an empty one
    redis: str
    workers: int


class Crowd:
    def __init__(self, ready: Ready, stand_ins_pid: int, commands: IO[bytes]) -> None:
        self.url = ready.url
        self.api = ControlPlane(ready.url, ready.token)  # admin's
        self.users = {name: ControlPlane(ready.url, token) for name, token in ready.tokens.items()}
        self.server_pid = ready.server_pid
        self.stand_ins_pid = stand_ins_pid
        self.lasting = ready.lasting  # running sessions that the churn neither ends nor moves
        self._commands = commands

    def sign_in_link(self) -> str:
        return self.api.post("sign-in-links", None, SignInLink).link

    def set_load(self, gpu_id: str, percent: int | None) -> None:
        """Its agent reports at once. With None, it drifts again."""
        self._tell(SetLoad(gpu_id, percent))

    def set_churn(self, is_on: bool) -> None:
        self._tell(SetChurn(is_on))

    def _tell(self, command: Command) -> None:
        self._commands.write(msgspec.json.encode(command) + b"\n")


@contextmanager
def crowded_pool(
    nodes: int = NODES,
    gpus_each: int = GPUS_OF_A_NODE,
    sessions: int = SESSIONS,
    *,
    churn: bool = True,
    polls: bool = False,
    stores: Stores | None = None,
) -> Iterator[Crowd]:
    """Yields once every node that is to be online is. The server's log goes to stderr."""
    plan = Plan(nodes, gpus_each, sessions, polls, stores.workers if stores else 1)
    command = [sys.executable, "-m", "benchmarks.panel.stand_ins", msgspec.json.encode(plan).decode()]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GPUPOOL_")}
    if stores:
        inherited |= {"GPUPOOL_DATABASE_URL": stores.database, "GPUPOOL_REDIS_URL": stores.redis}
    with (
        tempfile.TemporaryDirectory() as home,
        # When its stdin closes, it stops the server and ends. So Ctrl-C need not reach either.
        subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=_REPOSITORY,
            env={**inherited, "GPUPOOL_HOME": home},
            start_new_session=True,
        ) as stand_ins,
    ):
        assert stand_ins.stdin and stand_ins.stdout
        try:
            if not (line := stand_ins.stdout.readline()):
                sys.exit("gpupool: the crowded pool did not start.")
            crowd = Crowd(msgspec.json.decode(line, type=Ready), stand_ins.pid, stand_ins.stdin)
            crowd.set_churn(churn)
            yield crowd
        finally:
            stand_ins.stdin.close()
            stand_ins.wait()
    if stand_ins.returncode:
        sys.exit("gpupool: the crowd's stand-ins failed.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.panel.crowd", description=__doc__)
    parser.add_argument("--nodes", type=int, default=NODES)
    parser.add_argument("--gpus-each", type=int, default=GPUS_OF_A_NODE)
    parser.add_argument("--sessions", type=int, default=SESSIONS)
    parser.add_argument("--no-churn", action="store_true", help="no session starts, ends or moves by itself")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        crowded_pool(options.nodes, options.gpus_each, options.sessions, churn=not options.no_churn) as crowd,
    ):
        print(f"URL: {crowd.url}\nToken: {crowd.api.token}\nServer's pid: {crowd.server_pid}")
        print(f"Sign in: {crowd.sign_in_link()}", flush=True)
        os.waitid(os.P_PID, crowd.stand_ins_pid, os.WEXITED | os.WNOWAIT)


if __name__ == "__main__":
    main()
