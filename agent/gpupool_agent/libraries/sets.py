"""A library set: the libraries that were installed together, in one folder or by one Python's wheels."""

import os
import platform
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gpupool import native
from gpupool.wire.libraries import SERVED, Version, format_version, site_of, version_of
from gpupool.wire.nodes import MAX_PATH, Library

_MACHINE = platform.machine()
_LIBRARY_FOLDERS = ("", "lib64", "lib", f"lib/{_MACHINE}-linux-gnu", f"targets/{_MACHINE}-linux/lib")
# Served libraries and their companions, under their sonames alone.
_SONAME = re.compile(
    r"lib(cublas|cublasLt|cudnn\w*|cufft|curand|cusolver|cusparse|nvJitLink|nvrtc)\.so\.[0-9]+"
    r"|libnvrtc-builtins\.so\.[0-9]+\.[0-9]+",
    re.ASCII,
)


@dataclass(frozen=True)
class LibrarySet:
    path: Path
    files: list[Path]  # each named by its soname, which wheels of two CUDAs may share
    versions: dict[Path, Version]  # of the files that are served

    def libraries(self) -> list[Library]:
        held = sorted({(SERVED[file.name], version) for file, version in self.versions.items()})
        return [Library(name, format_version(version)) for name, version in held]


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def matching(folder: Path, pattern: str) -> list[Path]:
    """A folder that cannot be read holds nothing."""
    with suppress(OSError):
        return sorted(folder.glob(pattern))
    return []


def places_in(folder: Path) -> list[Path]:
    """Where a toolkit, an environment, a site-packages or a folder of libraries may have a set."""
    folder = real(folder)
    places = [*(folder / name for name in _LIBRARY_FOLDERS), *sites_in(folder)]
    return list(dict.fromkeys(map(_whole_place, filter(os.path.isdir, places))))


def _whole_place(folder: Path) -> Path:
    """The companions of one wheel's libraries are in the other wheels' folders."""
    site = site_of(real(folder))
    return site if site and _has_wheels(site) else real(folder)


def _has_wheels(site: Path) -> bool:
    return bool(matching(site, "nvidia_*.dist-info"))


def sites_in(prefix: Path) -> list[Path]:
    return matching(prefix, "lib/python3*/*-packages")


def folders_of(place: Path) -> list[Path]:
    of_wheels = matching(place, "nvidia/*/lib")
    return [place, *of_wheels] if of_wheels and _has_wheels(place) else [place]


def read_set(place: Path) -> LibrarySet | None:
    """None if it holds no served library of known version."""
    files = [
        file
        for folder in folders_of(place)
        for file in matching(folder, "lib[cn]*.so.*")
        if _SONAME.fullmatch(file.name) and _is_usable(file)
    ]
    versions = {file: found for file in files if file.name in SERVED and (found := version_of(file))}
    return LibrarySet(place, files, versions) if versions else None


def sets_in(folder: Path) -> list[LibrarySet]:
    return list(filter(None, map(read_set, places_in(folder))))


def _is_usable(file: Path) -> bool:
    target = real(file)
    is_stand_in = target.is_relative_to(real(native.BUILT)) or target.parent.name == "stubs"
    # The catalogue holds a path a line, and the server ignores a report with one that it cannot show.
    is_plain = str(file).isprintable() and len(str(file)) <= MAX_PATH
    return is_plain and not is_stand_in and os.access(target, os.R_OK) and target.is_file()
