"""The SOCKS proxy, such as `ssh -D`, through which a client makes all its connections."""

import os
import re
from typing import NamedTuple

from gpupool.errors import PoolError

VARIABLE = "GPUPOOL_PROXY"
DEFAULT_PORT = 1080
_FORM = r"(?:socks5h?://)?(?:\[([0-9a-f:.]+)\]|([a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*))(?::([0-9]{1,5}))?/?"


class Proxy(NamedTuple):
    host: str
    port: int

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def chosen_proxy() -> Proxy | None:
    if not (text := os.environ.get(VARIABLE, "").strip()):
        return None
    parts = re.fullmatch(_FORM, text.lower())
    if not parts or text.isdecimal() or not 0 < (port := int(parts[3] or DEFAULT_PORT)) < 65536:
        # The value is not shown, since it may hold a password.
        raise PoolError(
            f"{VARIABLE} does not name a SOCKS 5 proxy that needs no password. "
            f"Write it like socks5://localhost:{DEFAULT_PORT}, or unset it."
        )
    return Proxy(parts[1] or parts[2], port)
