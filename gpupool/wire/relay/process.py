"""Starts a relay."""

import os
import subprocess
import sys
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from gpupool.errors import PoolError
from gpupool.wire.leases import LinkAddress
from gpupool.wire.proxy import Proxy

# libzmq allocates each frame anew. Left alone, malloc would map and unmap pages for every one.
MALLOC_TUNING = {"MALLOC_MMAP_THRESHOLD_": str(16 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}


@dataclass(frozen=True)
class Listen:
    bind_host: str
    ports: range | None  # None: any that are free


class Orders(msgspec.Struct):
    """Given on the relay's standard input, which keeps the secret out of process lists."""

    ring: int
    lifeline: int
    beside_caller: bool
    secret: bytes
    silence_limit: float | None
    first_contact_limit: float
    dial: LinkAddress | None = None
    bind_host: str = ""
    port_range: tuple[int, int] | None = None
    delay_us: int = 0
    is_timed: bool = False
    megabits: int = 0  # a second, to which a relay that dials slows its link; zero is no limit
    link_changes: str = ""  # a UNIX socket, from which a benchmark changes the delay and the rate
    proxy: Proxy | None = None  # through which it dials


class Redirection(msgspec.Struct):
    """A later line for a relay that dials: where its ring's other end has been resumed."""

    secret: bytes
    dial: LinkAddress


class Bound(msgspec.Struct):
    """A listening relay's one line of output."""

    ports: list[int] = []
    error: str | None = None


@dataclass(frozen=True)
class Relay:
    process: subprocess.Popen[bytes]
    ports: list[int]

    def redirect(self, secret: bytes, address: LinkAddress) -> None:
        assert self.process.stdin
        self.process.stdin.write(msgspec.json.encode(Redirection(secret, address)) + b"\n")

    def kill(self) -> None:
        with self.process:
            self.process.kill()


def start_relay(
    *,
    ring: int,
    lifeline: int,
    beside: Literal["caller", "server"],
    secret: bytes,
    link: Listen | LinkAddress,
    silence_limit: float | None,
    first_contact_limit: float = 0,
    may_be_redirected: bool = False,
    delay_us: int = 0,
    megabits: int = 0,
    link_changes: str = "",
    is_timed: bool = False,
    proxy: Proxy | None = None,
    **popen_options: Any,
) -> Relay:
    """The relay ends when its lifeline closes, or when its peer is silent for `silence_limit` seconds."""
    orders = Orders(
        ring, lifeline, beside == "caller", secret, silence_limit, first_contact_limit, delay_us=delay_us
    )
    orders.is_timed, orders.megabits, orders.link_changes = is_timed, megabits, link_changes
    if isinstance(link, Listen):
        orders.bind_host = link.bind_host
        orders.port_range = None if link.ports is None else (link.ports.start, link.ports.stop)
    else:
        orders.dial, orders.proxy = link, proxy
    environment = popen_options.pop("env", os.environ)
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "gpupool.wire.relay"],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=(ring, lifeline),
        start_new_session=True,
        env={**environment, **MALLOC_TUNING},
        **popen_options,
    )
    assert process.stdin and process.stdout
    process.stdin.write(msgspec.json.encode(orders) + b"\n")
    if not may_be_redirected:
        process.stdin.close()
    with process.stdout:
        if orders.dial:
            return Relay(process, [])
        line = process.stdout.readline()
    bound = msgspec.json.decode(line, type=Bound) if line else Bound(error="a relay failed to start.")
    if bound.error:
        process.wait()
        raise PoolError(bound.error)
    return Relay(process, bound.ports)
