"""ZeroMQ's way of writing an address, and of reaching one."""

from typing import TYPE_CHECKING

from gpupool.wire.proxy import Proxy

if TYPE_CHECKING:
    import zmq


def tcp_endpoint(host: str, port: int | str) -> str:
    return f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}"


def set_route(socket: "zmq.Socket[bytes]", host: str, proxy: Proxy | None) -> None:
    """Before it connects to `host`. A proxy is handed the host's name as it is, and looks it up itself."""
    socket.ipv6 = ":" in (proxy.host if proxy else host)
    if proxy:
        socket.socks_proxy = proxy.address.encode()
