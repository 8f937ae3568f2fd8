"""A pool's address as people type it."""

import re
from urllib.parse import urlsplit

from gpupool.errors import PoolError

DEFAULT_PORT = 8470


def pool_url(text: str) -> str:
    """`head` is http://head:8470. With a scheme, a missing port is the scheme's own, as in a browser."""
    typed = text.strip()
    has_scheme = "://" in typed
    complaint = PoolError(f"{text!r} is not a pool's address. Write it like http://head:{DEFAULT_PORT}.")
    try:
        parts = urlsplit(typed if has_scheme else f"http://{typed}")
        port = parts.port
        (parts.hostname or "").encode("idna")
    except ValueError:
        raise complaint from None
    plain = re.fullmatch(r"[!-~]+", typed) and "@" not in parts.netloc
    if parts.scheme not in ("http", "https") or not parts.hostname or not plain:
        raise complaint
    place = parts.netloc if has_scheme or port is not None else f"{parts.netloc.rstrip(':')}:{DEFAULT_PORT}"
    return f"{parts.scheme}://{place}{parts.path.rstrip('/')}"
