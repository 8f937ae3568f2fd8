"""rCUDA's way of naming a GPU, and its variables."""

import re
from collections.abc import Mapping

from gpupool.errors import PoolError
from gpupool.older_tools.reading import found_in, shown, whole_number
from gpupool.wire.api import MAX_VGPUS

COUNT = "RCUDA_DEVICE_COUNT"
NETWORK = "RCUDAPROTO"
LAST_PORT = 65535
LAST_GPU = 999
_SERVER = r"(\w[\w.-]{0,252}|\[[0-9a-fA-F:.]{2,45}\])\s*(?:@([^:@]*))?(?::([^:@]*))?"


def parse_server(text: str) -> tuple[str, int | None]:
    """The host and the GPU. The port is only checked, since the pool knows its nodes' ports."""
    if not (parts := re.fullmatch(_SERVER, text.strip())):
        raise PoolError(f"{shown(text.strip())} is not a server. Write it as host[@port][:gpu].")
    host, port, gpu = parts.groups()
    if port is not None:
        whole_number("the port", port, 1, LAST_PORT)
    return host, None if gpu is None else whole_number("the GPU", gpu, 0, LAST_GPU)


def place_of(host: str, gpu: int | None) -> str:
    """As the pool writes it."""
    return host if gpu is None else f"{host}:{gpu}"


def is_infiniband(what: str, network: str) -> bool:
    if (name := network.strip().upper()) not in ("TCP", "IB"):
        raise PoolError(f"{what} takes TCP or IB, not {shown(network)}.")
    return name == "IB"


def wants_infiniband(environment: Mapping[str, str]) -> bool:
    return is_infiniband(NETWORK, environment.get(NETWORK, "").strip() or "TCP")


def _device(environment: Mapping[str, str], number: int) -> str:
    return environment.get(f"RCUDA_DEVICE_{number}", "").strip()


def device_count(environment: Mapping[str, str]) -> int | None:
    """Without the count, as many as are named."""
    if text := environment.get(COUNT, "").strip():
        return whole_number(COUNT, text, 1, MAX_VGPUS)
    return max((n + 1 for n in range(MAX_VGPUS) if _device(environment, n)), default=None)


def device_places(environment: Mapping[str, str], count: int) -> tuple[str, ...]:
    places = []
    for number in range(count):
        variable = f"RCUDA_DEVICE_{number}"
        if not (text := _device(environment, number)):
            raise PoolError(f"{variable} is not set. Set it to host[@port][:gpu], or ask for fewer GPUs.")
        with found_in(variable):
            places.append(place_of(*parse_server(text)))
    return tuple(places)
