"""The agent's conversation with the controller (`gpupool.wire.nodes`): reports go up, grants come down."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec
import zmq
import zmq.asyncio
from zmq.utils.monitor import parse_monitor_message

from gpupool.errors import PoolError
from gpupool.wire.endpoints import tcp_endpoint
from gpupool.wire.http import PoolUnreachable, Untrusted
from gpupool.wire.nodes import (
    MAX_MESSAGE_BYTES,
    REPORT_SECONDS,
    Drain,
    FromAgent,
    Grant,
    GrantAnswer,
    Report,
    Resize,
    RunSelfTest,
    ToAgent,
    Undrain,
)
from gpupool_agent.drain.drains import Drains
from gpupool_agent.joining import join
from gpupool_agent.leases import Leases
from gpupool_agent.network import host_of, resolve
from gpupool_agent.options import Options
from gpupool_agent.record import Membership
from gpupool_agent.state import StateFolder

log = logging.getLogger(__name__)

HANDSHAKE_SECONDS = 5
RETRY_SECONDS = 1.0
_EVENTS = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | zmq.EVENT_CLOSED

_decoder: msgspec.json.Decoder[ToAgent] = msgspec.json.Decoder(ToAgent)


class Uplink:
    """Each connection gets a new socket, so that nothing said to a former controller reaches the next."""

    def __init__(
        self,
        context: zmq.asyncio.Context,
        options: Options,
        state: StateFolder,
        membership: Membership,
        leases: Leases,
        report: Callable[[], Report],
        run_self_test: Callable[[str], None],
        drains: Drains,
        refresh_readings: Callable[[], Awaitable[None]],
    ) -> None:
        self.connected = asyncio.Event()
        self._context = context
        self._options = options
        self._state = state
        self._membership = membership
        self._leases = leases
        self._report = report
        self._run_self_test = run_self_test
        self._drains = drains
        self._refresh_readings = refresh_readings
        self._complaints: set[str] = set()

    async def run(self) -> None:
        server_answers = False
        while True:
            try:
                await self._converse()
            except PoolError as error:
                if self.connected.is_set() or any(self._leases):
                    self._complain(f"{error} Trying again.")
                elif server_answers:
                    raise  # it has never worked, and no session needs this agent: waiting will not help
            # Spread out, or every node would call on a restarted server at the same instant.
            await asyncio.sleep(random.uniform(0.5, 1) * RETRY_SECONDS)
            # A restarted server may listen elsewhere, or have forgotten this node.
            try:
                self._membership.controller = await asyncio.to_thread(join, self._options, self._state)
                server_answers = True
            except PoolUnreachable as error:
                server_answers = False
                usual = f"no pool answers at {self._options.server}; trying again"
                self._complain(str(error) if isinstance(error, Untrusted) else usual)
            except PoolError as error:
                self._complain(f"cannot join again: {error}")

    async def _converse(self) -> None:
        host = self._membership.controller.host or host_of(self._options.server)
        address = await asyncio.to_thread(resolve, host)
        port = self._membership.controller.port
        with self._new_dealer(address) as dealer, dealer.get_monitor_socket(_EVENTS) as monitor:
            try:
                dealer.connect(tcp_endpoint(address, port))
                if not await _handshake(monitor):
                    raise PoolError(
                        f"the controller at {address}, port {port} cannot be reached. "
                        "Check that the server is up, and that no firewall blocks that port."
                    )
                log.info("connected to the controller at %s, port %d", address, port)
                self._complaints.clear()
                async with asyncio.TaskGroup() as group:
                    tasks = [
                        group.create_task(self._keep_reporting(dealer)),
                        group.create_task(self._obey(dealer)),
                    ]
                    await monitor.recv_multipart()
                    for task in tasks:
                        task.cancel()
                log.warning("lost the controller; sessions carry on")
            finally:
                dealer.disable_monitor()

    def _new_dealer(self, address: str) -> zmq.asyncio.Socket:
        dealer = self._context.socket(zmq.DEALER)
        dealer.linger = 0
        dealer.reconnect_ivl = -1
        dealer.maxmsgsize = MAX_MESSAGE_BYTES
        # Notices a server that vanished without closing the connection.
        dealer.heartbeat_ivl, dealer.heartbeat_timeout = 2_000, 10_000
        dealer.ipv6 = ":" in address
        dealer.curve_serverkey = self._membership.controller.public_key.encode()
        dealer.curve_publickey = self._state.keys.public_key.encode()
        dealer.curve_secretkey = self._state.keys.secret_key.encode()
        return dealer

    async def _keep_reporting(self, dealer: zmq.asyncio.Socket) -> None:
        while True:
            self._leases.changed.clear()
            await _send(dealer, self._report())
            self.connected.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(REPORT_SECONDS):
                    await self._leases.changed.wait()
            if self._leases.changed.is_set():
                # Or the report of a lease's end would still show its memory, and its processes as outsiders.
                await self._refresh_readings()

    async def _obey(self, dealer: zmq.asyncio.Socket) -> None:
        while True:
            try:
                order = _decoder.decode(await dealer.recv())
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                self._complain(f"ignored a message from the controller ({error})")
                continue
            if isinstance(order, Grant):
                await _send(dealer, GrantAnswer(order.lease, await self._accept(order)))
            elif isinstance(order, Resize):
                await _send(dealer, GrantAnswer(order.lease, self._leases.resize(order.lease, order.memory)))
            elif isinstance(order, Drain | Undrain):
                self._drains.obey(order)
            elif isinstance(order, RunSelfTest):
                self._run_self_test(order.gpu_uuid)
            else:
                self._leases.end(order.lease, "the controller revoked it")
            # zmq.asyncio does not yield while messages are waiting.
            await asyncio.sleep(0)

    async def _accept(self, grant: Grant) -> str | None:
        if grant.exclusive:
            await self._refresh_readings()  # an outsider may just have left
        return self._drains.refusal(grant) or self._leases.accept(grant, self._drains.readings())

    def _complain(self, text: str) -> None:
        if text not in self._complaints:
            self._complaints.add(text)
            log.warning("%s", text)


async def _handshake(monitor: zmq.asyncio.Socket) -> bool:
    if not await monitor.poll(HANDSHAKE_SECONDS * 1000):
        return False
    return parse_monitor_message(await monitor.recv_multipart())["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED


async def _send(dealer: zmq.asyncio.Socket, message: FromAgent) -> None:
    # Never waiting keeps messages in the order in which they were made. The next report repairs a loss.
    with suppress(zmq.Again):
        await dealer.send(msgspec.json.encode(message), zmq.DONTWAIT)
