"""What the wrapper says while its program runs, to a stderr that may have closed."""

import contextlib
import sys


def warn(text: str) -> None:
    with contextlib.suppress(OSError):
        sys.stderr.write(f"gpupool: {text}\n")
        sys.stderr.flush()
