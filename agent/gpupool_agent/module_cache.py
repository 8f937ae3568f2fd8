"""Keeps each user's cache of modules within its size. Executors fill it, and date a file as they use it."""

import asyncio
import logging
import os
import time
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)

PREFIX = "modules-"
MOST_BYTES = 4 << 30
TRIM_SECONDS = 30
# A draft this old was left by an executor that died as it wrote.
DRAFT_SECONDS = 3600


async def keep_trimming(caches: Path) -> None:
    while True:
        await asyncio.to_thread(_trim_all, caches)
        await asyncio.sleep(TRIM_SECONDS)


def _trim_all(caches: Path) -> None:
    for folder in caches.glob(f"{PREFIX}*"):
        try:
            trim(folder, MOST_BYTES)
        except OSError as error:
            log.warning("cannot trim the module cache %s (%s)", folder, error)


def trim(folder: Path, most_bytes: int) -> None:
    """The folder is its user's to write, so no link in it is followed."""
    modules = []
    total = 0
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if not entry.is_file(follow_symlinks=False):
                    continue
                status = entry.stat(follow_symlinks=False)
                if not entry.name.startswith("."):
                    modules.append((status.st_mtime_ns, entry.name, status.st_size))
                elif time.time() - status.st_mtime > DRAFT_SECONDS:
                    (folder / entry.name).unlink()
                    continue
                total += status.st_size
    for _, name, size in sorted(modules):
        if total <= most_bytes:
            break
        (folder / name).unlink(missing_ok=True)
        total -= size
