"""NVIDIA's maths libraries that executors serve, and the version of a file of one, read without loading it.

`gpupool run` calls this as it starts, so it imports nothing heavy.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

Version = tuple[int, int, int]

# Each served soname, with the library that it belongs to.
SERVED = {
    "libcublas.so.12": "cublas",
    "libcublas.so.13": "cublas",
    "libcublasLt.so.12": "cublas",
    "libcublasLt.so.13": "cublas",
    "libcudnn.so.9": "cudnn",
    "libcufft.so.11": "cufft",
    "libcufft.so.12": "cufft",
    "libcurand.so.10": "curand",
    "libcusolver.so.11": "cusolver",
    "libcusolver.so.12": "cusolver",
    "libcusparse.so.12": "cusparse",
}

_NUMBERS = r"([0-9]{1,6})\.([0-9]{1,6})\.([0-9]{1,6})(?![0-9])"


def version_of(path: Path) -> Version | None:
    """The first three numbers: from the file's real name, or else from the wheel that installed it."""
    found = re.search(rf"\.so\.{_NUMBERS}", Path(os.path.realpath(path)).name)
    if not found and (wheel := wheel_of(path)):
        found = re.search(f"-{_NUMBERS}", wheel)
    return (int(found[1]), int(found[2]), int(found[3])) if found else None


def format_version(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def site_of(folder: Path) -> Path | None:
    """The site-packages of a wheel's folder of libraries, which is nvidia/cu13/lib or nvidia/NAME/lib."""
    return folder.parents[2] if folder.match("nvidia/*/lib") else None


def wheel_of(path: Path) -> str | None:
    """The wheel that installed a file, as in `nvidia_cublas_cu12-12.8.4.1`."""
    # Either the file or its folder may be a link, into an environment or out of one into a store of files.
    in_real_folder = Path(os.path.realpath(path.parent), path.name)
    for spelling in dict.fromkeys((in_real_folder, Path(os.path.realpath(path)), path.absolute())):
        if (site := site_of(spelling.parent)) and (record := _record_listing(spelling, site)):
            return record.parent.name.removesuffix(".dist-info")
    return None


def _record_listing(file: Path, site: Path) -> Path | None:
    start = os.fsencode(file.relative_to(site)) + b","
    claims = []
    with suppress(OSError):
        size = b",%d" % file.stat().st_size
        for record in site.glob("nvidia_*.dist-info/RECORD"):
            with suppress(OSError):
                for line in record.read_bytes().splitlines():
                    if line.startswith(start):
                        claims.append((line.endswith(size), record.stat().st_mtime_ns, record))
    # cuDNN's wheels for CUDA 12 and 13 overwrite each other's files, and both then list them.
    return max(claims)[2] if claims else None
