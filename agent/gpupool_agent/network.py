"""Addresses: where to listen, and where others can reach this node."""

import socket
from urllib.parse import urlsplit

from gpupool.errors import PoolError

WILDCARDS = ("0.0.0.0", "::")


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def resolve(host: str) -> str:
    """A numeric address, IPv4 if the host has one, since that is what servers and agents bind by default."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise PoolError(f"cannot find the address of {host!r} ({error}). Check its spelling.") from None
    return str(min(found, key=lambda entry: entry[0] != socket.AF_INET)[4][0])


def address_facing(host: str) -> str:
    """This machine's address on the route to `host`."""
    address = resolve(host)
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.connect((address, 1))  # picks a route and sends nothing
            return str(probe.getsockname()[0])
    except OSError as error:
        raise PoolError(f"there is no route to {host} ({error.strerror}). Check the network.") from None
