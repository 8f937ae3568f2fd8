"""The port at which lease holders on other machines reach the agent."""

import asyncio
import os

import msgspec
import zmq
import zmq.asyncio

from gpupool.errors import PoolError
from gpupool.wire.endpoints import tcp_endpoint
from gpupool_agent.network import resolve
from gpupool_agent.options import Options
from gpupool_agent.requests import MALFORMED, MAX_REQUEST_BYTES, Requests
from gpupool_agent.state import StateFolder


class RemotePort:
    """Any client key is let in: a lease's secret is the check, and CURVE keeps it from being overheard."""

    def __init__(
        self, context: zmq.asyncio.Context, options: Options, state: StateFolder, has_parked: bool
    ) -> None:
        self._host = resolve(options.listen)
        self._socket = context.socket(zmq.ROUTER)
        self._socket.linger = 0
        self._socket.maxmsgsize = MAX_REQUEST_BYTES
        self._socket.rcvhwm = self._socket.sndhwm = 64
        self._socket.tcp_keepalive = 1
        self._socket.ipv6 = ":" in self._host
        self._socket.curve_server = True
        self._socket.curve_secretkey = state.keys.secret_key.encode()
        # The holders of adopted and parked leases know only the former port.
        wanted = options.port or (state.record.port if state.record.leases or has_parked else 0)
        try:
            self._socket.bind(tcp_endpoint(self._host, wanted))
        except zmq.ZMQError as error:
            raise PoolError(
                f"cannot listen on {options.listen}, port {wanted} ({os.strerror(error.errno or 0)}). "
                "Free it, or choose another with --listen and --port."
            ) from None
        self.number = int(self._socket.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])

    async def serve(self, requests: Requests) -> None:
        async with asyncio.TaskGroup() as answers:
            while True:
                peer, *frames = await self._socket.recv_multipart()
                answers.create_task(self._answer(requests, peer, frames))
                # zmq.asyncio does not yield while messages are waiting.
                await asyncio.sleep(0)

    async def _answer(self, requests: Requests, peer: bytes, frames: list[bytes]) -> None:
        reply = await requests.answer(frames[0], None) if len(frames) == 1 else MALFORMED
        await self._socket.send_multipart([peer, msgspec.json.encode(reply)])
