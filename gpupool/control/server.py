"""Runs uvicorn and the controller in one event loop."""

import gc
import socket
import sys
from contextlib import closing

import msgspec
import uvicorn
import zmq
from django.conf import settings

from gpupool.asgi import application
from gpupool.control import accounts, lifespan, state_files
from gpupool.control.agent_link import CurveLink
from gpupool.control.controller import Controller
from gpupool.control.database import kept_connections
from gpupool.control.listening import cannot_listen
from gpupool.control.members import Members

_OBJECTS_A_COLLECTION = 20_000
# The loop lets go of the interpreter at each system call. By default, a busy thread then keeps it for 5 ms.
_SWITCH_SECONDS = 0.001


def prepare_ready_line(own_url: str, sign_in: bool) -> str:
    url = settings.PUBLIC_URL or own_url
    state_files.write("server-url", url)
    admin = accounts.admin()
    ready = {
        "url": url,
        "sign_in_link": accounts.new_sign_in_link(admin, url),
        "join_token": accounts.join_token(),
        "token": accounts.new_token(admin) if sign_in else None,
    }
    return msgspec.json.encode(ready).decode()


async def serve(listener: socket.socket, agent_port: int, ready_line: str) -> None:
    address = listener.getsockname()[0]
    secret_key = state_files.read_or_make("controller-key", lambda: zmq.curve_keypair()[1].decode())
    _collect_garbage_seldom()
    sys.setswitchinterval(_SWITCH_SECONDS)
    members = Members()
    with kept_connections(), closing(CurveLink(secret_key, members)) as link:
        controller = Controller(link, members)
        # Before any agent can connect: one whose key is turned away does not try again.
        await controller.recover()
        try:
            link.listen(address, agent_port)
        except zmq.ZMQError as error:
            raise cannot_listen(address, agent_port, error.errno, "--agent-port") from None
        lifespan.install(controller)
        await _Server(ready_line).serve([listener])


def _collect_garbage_seldom() -> None:
    """Reports are kept for seconds and hold no cycles, yet by default they cause full passes all the time."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_A_COLLECTION)


class _Server(uvicorn.Server):
    def __init__(self, ready_line: str) -> None:
        config = uvicorn.Config(
            application,
            interface="asgi3",
            lifespan="on",
            ws="websockets-sansio",
            ws_max_size=4096,  # the panel only listens
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)
        self._ready_line = ready_line

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            print(self._ready_line, flush=True)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn waits for open requests before it ends the lifespan, so long polls must be told first.
        lifespan.controller().changes.close()
        await super().shutdown(sockets)
