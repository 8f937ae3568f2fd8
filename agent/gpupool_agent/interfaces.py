"""This machine's network interfaces, as far as programs' data needs them."""

import fcntl
import socket
import struct
from contextlib import suppress
from pathlib import Path

from gpupool.errors import PoolError

INFINIBAND = 32  # ARPHRD_INFINIBAND, as in /sys/class/net/NAME/type
_GET_FLAGS, _GET_ADDRESS, _GET_HARDWARE = 0x8913, 0x8915, 0x8927  # netdevice(7)
_IS_UP, _HAS_LINK = 0x1, 0x40
_LONGEST_NAME = 15
_GLOBAL_SCOPE = "00"


def _ask(interface: str, question: int) -> bytes:
    """Unlike /sys, this always speaks of the agent's own network namespace."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
        return fcntl.ioctl(any_socket, question, struct.pack("40s", interface.encode()))[16:]


def _number(interface: str, question: int) -> int:
    with suppress(OSError):
        return int(struct.unpack_from("H", _ask(interface, question))[0])
    return 0


def _address_of(interface: str) -> str | None:
    """IPv4 if it has one. None if it is down."""
    if len(interface) > _LONGEST_NAME or not _number(interface, _GET_FLAGS) & _IS_UP:
        return None
    with suppress(OSError):
        return socket.inet_ntoa(_ask(interface, _GET_ADDRESS)[4:8])
    with suppress(FileNotFoundError):
        for line in Path("/proc/net/if_inet6").read_text().splitlines():
            address, _, _, scope, _, name = line.split()
            if (name, scope) == (interface, _GLOBAL_SCOPE):
                return socket.inet_ntop(socket.AF_INET6, bytes.fromhex(address))
    return None


def _addresses() -> dict[str, str]:
    return {name: address for _, name in socket.if_nameindex() if (address := _address_of(name))}


def _is_own_address(text: str) -> bool:
    with suppress(OSError, UnicodeError):
        family, *_, place = socket.getaddrinfo(text, 0, flags=socket.AI_NUMERICHOST)[0]
        with socket.socket(family) as trial:
            trial.bind(place)
            return trial.getsockname()[0] not in ("0.0.0.0", "::")
    return False


def data_address(interface: str) -> str:
    """That of an interface, which may be named by the address itself."""
    if address := interface if _is_own_address(interface) else _address_of(interface):
        return address
    usable = ", ".join(f"{name} ({address})" for name, address in _addresses().items()) or "none"
    raise PoolError(
        f"{interface!r} is not an interface of this machine that is up and has an address. "
        f"Give --data-interface one of these: {usable}."
    )


def infiniband_addresses() -> list[str]:
    """Those with a link first: a card's second port often has an address and no cable."""
    addresses = _addresses()
    names = (name for name in addresses if _number(name, _GET_HARDWARE) == INFINIBAND)
    return [
        addresses[name] for name in sorted(names, key=lambda name: not _number(name, _GET_FLAGS) & _HAS_LINK)
    ]
