"""The server's addresses."""

import errno
import ipaddress
import os
import socket
from typing import Any

from gpupool.errors import PoolError


def find_address(host: str, port: int) -> tuple[socket.AddressFamily, tuple[Any, ...]]:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise PoolError(f"cannot find the host {host!r}. Give --host an address of this machine.") from None
    # IPv4 if the name has both, because ZeroMQ peers try only that unless told otherwise.
    family, _, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    return family, address


def http_socket(host: str, port: int) -> socket.socket:
    family, address = find_address(host, port)
    try:
        listener = socket.create_server(address, family=family, backlog=1024)
    except OSError as error:
        raise cannot_listen(host, port, error.errno, "--port") from None
    # Connections inherit it. asyncio sets it only on sockets that it made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def cannot_listen(host: str, port: int, code: int | None, option: str) -> PoolError:
    if code == errno.EADDRINUSE:
        return PoolError(
            f"port {port} on {host} is in use. Stop what uses it, or choose another with {option}."
        )
    return PoolError(
        f"cannot listen on {host}, port {port} ({os.strerror(code or 0)}). Choose another --host or {option}."
    )


def url_of(listener: socket.socket, host: str) -> str:
    address, port, *_ = listener.getsockname()
    if ipaddress.ip_address(address).is_unspecified:
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
