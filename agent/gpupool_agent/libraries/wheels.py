"""Which of NVIDIA's wheels make up a set that is asked for as `cublas==13.1.0 cudnn`."""

import re
from dataclasses import dataclass

from gpupool.errors import PoolError
from gpupool.wire.libraries import SERVED, format_version
from gpupool_agent.libraries.companions import CUDA_MAJORS, cuda_major

# Each package's major version, under each CUDA.
MAJORS = {
    "cublas": {12: 12, 13: 13},
    "cudnn": {12: 9, 13: 9},
    "cufft": {12: 11, 13: 12},
    "curand": {12: 10, 13: 10},
    "cusolver": {12: 11, 13: 12},
    "cusparse": {12: 12, 13: 12},
    "cuda-nvrtc": {12: 12, 13: 13},
    "nvjitlink": {12: 12, 13: 13},
}
COMPANIONS = {
    "cudnn": ("cublas", "cuda-nvrtc"),
    "cufft": ("nvjitlink", "cuda-nvrtc"),
    "cusolver": ("nvjitlink", "cublas", "cusparse"),
    "cusparse": ("nvjitlink",),
}
LIBRARIES = sorted(set(SERVED.values()))


@dataclass(frozen=True)
class Wish:
    library: str
    version: tuple[int, ...]  # as much of it as was given

    def __str__(self) -> str:
        return f"{self.library}=={format_version(self.version)}" if self.version else self.library


def read_wish(item: str) -> Wish | None:
    """None if the item is a folder."""
    name, has_version, version = item.partition("==")
    library = name.lower()
    if "/" in item or not (has_version or library in LIBRARIES):
        return None
    if library not in LIBRARIES:
        raise PoolError(f"{name!r} is not a library that gpupool serves. Name one of {', '.join(LIBRARIES)}.")
    if not has_version:
        return Wish(library, ())
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]{1,6}){0,3}", version):
        raise PoolError(f"{version!r} is not a version. Write it as in cublas==13.1.0 or cublas==13.")
    wish = Wish(library, tuple(map(int, version.split("."))))
    majors = sorted(set(MAJORS[library].values()))
    if wish.version[0] not in majors:
        raise PoolError(f"{wish} is not served. Name a version of {library} {' or '.join(map(str, majors))}.")
    return wish


def requirements(wishes: list[Wish]) -> list[str]:
    """For pip or uv. A wish that does not say which CUDA it is for follows the others."""
    stated = {wish: cuda_major(wish.library, wish.version) for wish in wishes}
    usual = min(filter(None, stated.values()), default=max(CUDA_MAJORS))
    named: dict[str, Wish] = {}
    companions: dict[str, tuple[int, ...]] = {}
    versions = {}
    for wish, own in stated.items():
        cuda = own or usual
        package = _package(wish.library, cuda)
        if (other := named.setdefault(package, wish)) != wish:
            raise PoolError(f"one set cannot hold both {other} and {wish}. Add them one after the other.")
        versions[package] = wish.version or (MAJORS[wish.library][cuda],)
        companions |= {
            _package(name, cuda): (MAJORS[name][cuda],) for name in COMPANIONS.get(wish.library, ())
        }
    return [f"{package}=={format_version(version)}.*" for package, version in (companions | versions).items()]


def _package(name: str, cuda: int) -> str:
    # With CUDA 13, NVIDIA dropped the suffix from all but cuDNN.
    return f"nvidia-{name}-cu{cuda}" if cuda == 12 or name == "cudnn" else f"nvidia-{name}"
