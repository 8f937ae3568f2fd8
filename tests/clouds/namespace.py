"""A network namespace, joined to this one by a pair of virtual interfaces."""

import os
import secrets
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from ipaddress import ip_network
from typing import NamedTuple

import pytest

SUBNETS = ip_network("198.18.0.0/15")  # set aside for tests of networks


class Namespace(NamedTuple):
    enter: list[str]  # goes before a command
    gateway: str  # this machine, as it is seen from inside


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


@contextmanager
def network_namespace():
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("needs root and iproute2")
    name = f"gp{secrets.token_hex(6)}"
    if (added := subprocess.run(["ip", "netns", "add", name], capture_output=True, text=True)).returncode:
        pytest.skip(f"needs the right to make a network namespace: {added.stderr}")
    with ExitStack() as stack:
        stack.callback(ip, f"netns delete {name}")
        ip(f"link add {name} type veth peer name eth0 netns {name}")
        stack.callback(ip, f"link delete {name}")
        # No two interfaces have one index, so no two runs have one subnet.
        first = 4 * socket.if_nametoindex(name) % SUBNETS.num_addresses
        gateway, inside = SUBNETS[first + 1], SUBNETS[first + 2]
        ip(f"address add {gateway}/30 dev {name}")
        ip(f"link set {name} up")
        for words in (f"address add {inside}/30 dev eth0", "link set eth0 up", "link set lo up"):
            ip(f"-netns {name} {words}")
        yield Namespace(["ip", "netns", "exec", name], str(gateway))
