"""The folder in which executors look libraries up.

SONAME/MAJOR.MINOR.PATCH    the files to load, one a line, with the library itself last
SONAME/newest               a link to the highest version's
"""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from gpupool.wire.libraries import SERVED, Version, format_version
from gpupool_agent.libraries.companions import load_order
from gpupool_agent.libraries.sets import LibrarySet
from gpupool_agent.state import make_folder

NEWEST = "newest"


def write_catalogue(catalogue: Path, sets: list[LibrarySet]) -> None:
    """Of two sets with one version, the earlier is used. Executors may read at any moment."""
    entries: dict[str, dict[Version, str]] = defaultdict(dict)
    for held in reversed(sets):
        for file, version in held.versions.items():
            entries[file.name][version] = "".join(f"{path}\n" for path in load_order(held, file))
    for soname in SERVED:
        _write_versions(catalogue / soname, entries[soname], draft=catalogue / ".draft")


def _write_versions(folder: Path, entries: dict[Version, str], draft: Path) -> None:
    if entries:
        make_folder(folder, 0o755)
        for version, text in entries.items():
            _replace_file(folder / format_version(version), text.encode(), draft)
        _replace_link(folder / NEWEST, Path(format_version(max(entries))), draft)
    elif folder.exists():
        (folder / NEWEST).unlink(missing_ok=True)
    else:
        return
    # Last, so that `newest` never leads nowhere.
    for name in {path.name for path in folder.iterdir()} - {NEWEST, *map(format_version, entries)}:
        (folder / name).unlink()
    if not entries:
        folder.rmdir()


def _replace_file(path: Path, content: bytes, draft: Path) -> None:
    with suppress(FileNotFoundError):
        if path.read_bytes() == content:
            return
    draft.unlink(missing_ok=True)
    draft.write_bytes(content)
    draft.chmod(0o644)
    draft.replace(path)


def _replace_link(path: Path, target: Path, draft: Path) -> None:
    if not (path.is_symlink() and path.readlink() == target):
        draft.unlink(missing_ok=True)
        draft.symlink_to(target)
        draft.replace(path)
