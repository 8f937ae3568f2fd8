"""Turns the places that a request names into the pool's own names for them."""

from collections import Counter

from gpupool.control.models import Node
from gpupool.scheduling.pool import NoSuchPlace, Refusal, listing
from gpupool.scheduling.request import Place


def resolved(places: list[str]) -> list[str]:
    """Each as NODE or NODE:INDEX."""
    addresses = dict(Node.objects.exclude(public_key=None).values_list("name", "host"))
    found = [_resolve(place.strip(), addresses) for place in places]
    for place, times in Counter(found).items():
        if times > 1 and place.gpu is not None:
            raise Refusal(f"{place} is named for {times} vGPUs, which each need a GPU. Name different ones.")
    return list(map(str, found))


def _resolve(place: str, addresses: dict[str, str]) -> Place:
    host, _, index = place.rpartition(":")
    # An IPv6 address has colons of its own, so it takes an index only after brackets.
    if not (host and index.isdecimal()) or (":" in host and not host.endswith("]")):
        return Place(_node(place, addresses), None)
    return Place(_node(host, addresses), int(index))


def _node(host: str, addresses: dict[str, str]) -> str:
    if host in addresses:
        return host
    wanted = host.strip("[]").rstrip(".").lower()
    closest_first = (
        [name for name in addresses if name.lower() == wanted],
        [name for name, address in addresses.items() if address and address.lower() == wanted],
        [
            name
            for name, address in addresses.items()
            if _is_alias(name, wanted) or _is_alias(address, wanted)
        ],
    )
    match sorted(next(filter(None, closest_first), [])):
        case [node]:
            return node
        case []:
            raise NoSuchPlace(
                f"no node has the name or address {host!r} (the pool has "
                f"{listing(sorted(addresses)) or 'none'}). Name one that `gpupool gpus` lists."
            )
        case several:
            raise Refusal(f"{host!r} may be any of {listing(several)}. Give the node's name in full.")


def _is_alias(name: str, wanted: str) -> bool:
    """One of them is the other with a domain. The start of a numeric address is no name."""
    short, long = sorted((name.lower(), wanted), key=len)
    return long.startswith(f"{short}.") and not long.replace(".", "").isdecimal()
