"""The folder of sets that an operator has added: links to folders, and folders of fetched wheels."""

import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gpupool.errors import PoolError
from gpupool_agent.libraries.sets import matching, real
from gpupool_agent.state import make_folder


def entries(store: Path) -> list[Path]:
    """The latest first. Drafts begin with a dot."""
    dated = []
    for entry in matching(store, "[!.]*"):
        with suppress(OSError):
            dated.append((entry.lstat().st_mtime_ns, entry))
    return [entry for _, entry in sorted(dated, reverse=True)]


def link(store: Path, folder: Path) -> Path:
    """Returns the entry. A folder that is added again keeps its name."""
    target = real(folder)
    if known := next((entry for entry in entries(store) if real(entry) == target), None):
        return known
    stem = re.sub(r"[^\w.+-]", "_", target.name, flags=re.ASCII).lstrip(".-")[:200] or "set"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    entry = next(store / name for name in names if not os.path.lexists(store / name))
    _create(store)
    entry.symlink_to(target)
    return entry


@contextmanager
def draft_folder(store: Path) -> Iterator[Path]:
    """Agents do not look into it, and it is gone afterwards."""
    _create(store)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=store) as draft:
        yield Path(draft)


def remove(store: Path, name: str) -> None:
    known = {entry.name: entry for entry in entries(store)}
    if (entry := known.get(name)) is None:
        raise PoolError(
            f"no library set named {name!r} has been added in {store} (it has "
            f"{', '.join(sorted(known)) or 'none'}). Name one from the SET column of `gpupool libraries`."
        )
    if entry.is_symlink() or not entry.is_dir():
        entry.unlink()
        return
    with draft_folder(store) as draft:
        shutil.move(entry, draft)  # whole, so that no agent sees half of it


def _create(store: Path) -> None:
    if not store.is_dir():
        make_folder(store, 0o755)
