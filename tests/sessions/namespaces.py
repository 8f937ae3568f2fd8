"""Machines that are each a network namespace, and the cables between them. They need root."""

import ctypes
import fcntl
import os
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path

NEW_NETWORK = 0x40000000
OWN = "/proc/thread-self/ns/net"
TUNSETIFF, TUNSETPERSIST, TUNSETLINK = 0x400454CA, 0x400454CB, 0x400454CD
IFF_TUN, ARPHRD_INFINIBAND = 1, 32
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def _returning():
    with Path(OWN).open() as former:
        try:
            yield
        finally:
            if os.path.realpath(OWN).rpartition("/")[2] != f"net:[{os.fstat(former.fileno()).st_ino}]":
                _check(_libc.setns(former.fileno(), NEW_NETWORK))


class Namespace:
    """It has no name, so it goes with its last process even if the test is killed."""

    def __init__(self):
        with _returning():
            _check(_libc.unshare(NEW_NETWORK))
            self._descriptor = os.open(OWN, os.O_RDONLY)
        self.ip("link set lo up")

    def close(self):
        os.close(self._descriptor)

    @contextmanager
    def entered(self):
        """This thread's new sockets and processes are in it."""
        with _returning():
            _check(_libc.setns(self._descriptor, NEW_NETWORK))
            yield

    def ip(self, *commands):
        with self.entered():
            subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def join(self, other, cable, network):
        """This end is NETWORK.1, and the other NETWORK.2."""
        far_side = f"/proc/{os.getpid()}/fd/{other._descriptor}"
        self.ip(f"link add {cable} type veth peer name {cable} netns {far_side}")
        for end, machine in enumerate((self, other), 1):
            machine.ip(f"address add {network}.{end}/24 dev {cable}", f"link set {cable} up")

    @contextmanager
    def plugged_in(self, name):
        """A tunnel has a link only while it is open."""
        with self.entered(), Path("/dev/net/tun").open("r+b", buffering=0) as tunnel:
            fcntl.ioctl(tunnel, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN))
            yield tunnel

    def add_infiniband(self, name, address):
        """The kernel reports its type as InfiniBand. A cable has to carry what is sent to it."""
        with self.plugged_in(name) as tunnel:
            fcntl.ioctl(tunnel, TUNSETLINK, ARPHRD_INFINIBAND)
            fcntl.ioctl(tunnel, TUNSETPERSIST, 1)
        self.ip(f"address add {address}/32 dev {name}", f"link set {name} up")

    def traffic(self):
        """The bytes that each interface has carried, both ways."""
        with self.entered():
            lines = Path("/proc/thread-self/net/dev").read_text().splitlines()[2:]
        rows = (line.replace(":", " ").split() for line in lines)
        return {row[0]: int(row[1]) + int(row[9]) for row in rows}
