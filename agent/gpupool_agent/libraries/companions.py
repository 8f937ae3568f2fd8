"""What a library loads in its turn. Loaded first from its own set, no other version can take their place."""

import re
from pathlib import Path

from gpupool.wire.libraries import SERVED, version_of, wheel_of
from gpupool_agent.libraries.sets import LibrarySet

CUDA_MAJORS = (12, 13)
# Each needs only those before it. The engines, and whatever else a release has, follow.
CUDNN_PARTS = tuple(f"libcudnn_{part}.so.9" for part in ("graph", "ops", "cnn", "adv", "heuristic"))


def cuda_major(library: str, version: tuple[int, ...]) -> int | None:
    """The CUDA that a version belongs to, where as much of it as is given says so."""
    match library, version:
        case "cublas", (major, *_):
            return major
        case (("cufft" | "cusolver"), (major, *_)):
            return major + 1
        case "cusparse", (_, minor, *_):
            return 12 if minor < 6 else 13
        case "curand", (_, minor, *_):
            return 12 if minor < 4 else 13
    return None


def load_order(held: LibrarySet, file: Path) -> list[Path]:
    """The companions that the set has, and then the library itself."""
    cuda = _cuda_of(held, file)
    # cuSPARSE has one soname under both CUDAs.
    files = {
        each.name: each for each in held.files if each not in held.versions or _cuda_of(held, each) == cuda
    }
    linker, lt, blas = f"libnvJitLink.so.{cuda}", f"libcublasLt.so.{cuda}", f"libcublas.so.{cuda}"
    companions = {
        "cublas": [lt],
        "cudnn": [lt, *_compiler(files, cuda), *_cudnn_parts(files)],
        "cufft": [linker, *_compiler(files, cuda)],
        "curand": [],
        "cusolver": [linker, lt, blas, "libcusparse.so.12"],
        "cusparse": [linker],
    }[SERVED[file.name]]
    return [*(files[name] for name in dict.fromkeys(companions) if name in files and name != file.name), file]


def _cuda_of(held: LibrarySet, file: Path) -> int:
    if cuda := cuda_major(SERVED[file.name], held.versions[file]):
        return cuda
    # Each version of cuDNN is built for both, and only a wheel's name says which this is.
    if suffix := re.search(r"_cu([0-9]+)-", wheel_of(file) or ""):
        return int(suffix[1])
    names = {each.name for each in held.files}
    beside = [cuda for cuda in CUDA_MAJORS if names & {f"libcublasLt.so.{cuda}", f"libnvrtc.so.{cuda}"}]
    return max(beside or CUDA_MAJORS)


def _compiler(files: dict[str, Path], cuda: int) -> list[str]:
    nvrtc = f"libnvrtc.so.{cuda}"
    if nvrtc not in files:
        return []
    version = version_of(files[nvrtc])
    builtins = [name for name in files if name.startswith(f"libnvrtc-builtins.so.{cuda}.")]
    return [*(name for name in builtins if not version or name.endswith(f".{version[1]}")), nvrtc]


def _cudnn_parts(files: dict[str, Path]) -> list[str]:
    parts = [name for name in files if re.fullmatch(r"libcudnn_\w+\.so\.9", name)]
    return [*CUDNN_PARTS, *sorted(parts, key=lambda name: ("_engines_" not in name, name))]
