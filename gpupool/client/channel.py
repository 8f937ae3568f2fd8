"""An executor started for one process of the program, with the ring and any relay that lead to it."""

import contextlib
import os
import select
import socket
import subprocess
import threading
import time

from gpupool.client.agents import Agent
from gpupool.errors import PoolError
from gpupool.wire.leases import Started, StartExecutor, StopExecutor
from gpupool.wire.proxy import chosen_proxy
from gpupool.wire.relay.process import Relay, start_relay
from gpupool.wire.ring import Usage, create_ring, last_word, link_is_down, usage_of

GOODBYE_SECONDS = 1.0


def _link_setting(variable: str) -> int:
    text = os.environ.get(variable, "").strip() or "0"
    if not (text.isdecimal() and len(text) <= 6):
        raise PoolError(f"{variable} is {text!r}. Give it a whole number below a million.")
    return int(text)


class Channel:
    def __init__(self, agent: Agent, window: int, arena: int) -> None:
        self.agent = agent
        self.ring = create_ring()
        self.lifeline, far_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.is_being_parked = False  # so that its executor's end is no loss
        self._relay: Relay | None = None
        self._lock = threading.Lock()
        self._closed = False
        self._last_word = ""
        self._usage = Usage()
        try:
            with far_end:
                self.executor = self._start(StartExecutor(*agent.proof, window), far_end.fileno(), arena)
        except BaseException:
            self._release()
            raise
        self.started_at = time.monotonic()

    def _start(self, request: StartExecutor, far_end: int, arena: int) -> str:
        if self.agent.is_local:
            return self.agent.start_executor(request, [self.ring, far_end, arena]).executor
        started = self.agent.start_executor(request)
        assert started.link
        self._relay = start_relay(
            ring=self.ring,
            lifeline=far_end,
            beside="caller",
            secret=bytes.fromhex(self.agent.lease.secret),
            link=started.link,
            silence_limit=None,  # see silence.py
            may_be_redirected=True,
            delay_us=_link_setting("GPUPOOL_LINK_DELAY_US"),
            megabits=_link_setting("GPUPOOL_LINK_MBIT"),
            link_changes=os.environ.get("GPUPOOL_TEST_LINK", ""),
            is_timed=True,
            proxy=chosen_proxy(),
        )
        return started.executor

    @property
    def descriptors(self) -> list[int]:
        """What the shim needs."""
        return [self.ring, self.lifeline.fileno()]

    def link_is_down(self) -> bool:
        with self._lock:
            return not self._closed and link_is_down(self.ring)

    @property
    def is_remote(self) -> bool:
        return self._relay is not None

    @property
    def is_closed(self) -> bool:
        return self._closed

    def usage(self) -> Usage:
        """Once it is closed, as it was last."""
        with self._lock:
            if not self._closed:
                self._read_usage()
            return self._usage

    def _read_usage(self) -> None:
        with contextlib.suppress(OSError):
            self._usage = usage_of(self.ring)

    def redirect(self, agent: Agent, resumed: Started) -> None:
        assert self._relay and resumed.link
        self.started_at = time.monotonic()
        self.executor, self.agent = resumed.executor, agent
        with contextlib.suppress(OSError):  # a relay that has died is found out by its lifeline
            self._relay.redirect(bytes.fromhex(agent.lease.secret), resumed.link)

    def has_hung_up(self) -> bool:
        hang_ups = select.poll()
        hang_ups.register(self.lifeline, 0)
        return bool(hang_ups.poll(0))

    def why_it_ended(self) -> str | None:
        """None while it lives, and once it has been closed on purpose."""
        with self._lock:
            if self._closed or self.is_being_parked or not self.has_hung_up():
                return None
            self._last_word = self._last_word or last_word(self.lifeline)
            return self._last_word or f"its executor{' or a relay' if self._relay else ''} died"

    def cut(self) -> None:
        """Hangs up for the shim's copy of the lifeline too, so that its calls fail and the far end exits."""
        with contextlib.suppress(OSError):
            self.lifeline.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._read_usage()
            self._closed = True
        self.cut()
        if self._relay:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._relay.process.wait(GOODBYE_SECONDS)
            self._relay.kill()
        # The goodbye may not have got through.
        self.agent.tidy_up(StopExecutor(*self.agent.proof, self.executor), GOODBYE_SECONDS)
        self._release()

    def _release(self) -> None:
        self.lifeline.close()
        os.close(self.ring)
