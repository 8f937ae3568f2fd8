"""The pinned CUDA toolkit that tests and maintainers' commands use. Installing needs none."""

import os
import subprocess
import sysconfig
import tempfile
from pathlib import Path

CUDA_12 = Path(__file__).parent.parent / "build" / "cuda12"
# The maths libraries' headers, by CUDA's major version. `tests/run` fetches these too.
MATHS_HEADERS = {major: CUDA_12.with_name(f"maths{major}") for major in (12, 13)}
# Leaves Bessel functions and the like out of <cmath>. They take a third of a small program's build.
NO_SPECIAL_FUNCTIONS = "-D_GLIBCXX_BITS_SPECFUN_H"


def toolkit_root() -> Path:
    """NVIDIA's wheels from the dev dependencies, or else the machine's own CUDA 13."""
    wheels = Path(sysconfig.get_path("purelib")) / "nvidia" / "cu13"
    for root in (wheels, Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))):
        if (root / "bin" / "nvcc").exists():
            return root
    raise FileNotFoundError("no nvcc was found. Run `uv sync` to fetch one, or set CUDA_HOME.")


def cuda_12_root() -> Path:
    """What `tests/run` fetches from conda-forge. It may be missing."""
    return CUDA_12 / "targets" / "x86_64-linux"


def maths_includes(major: int) -> list[str]:
    root = MATHS_HEADERS[major]
    cuda = toolkit_root() if major == 13 else cuda_12_root()
    return [f"-I{folder}/include" for folder in (root, root / "targets" / "x86_64-linux", cuda)]


def runtime_library(root: Path | None = None) -> Path:
    return next((root or toolkit_root()).glob("lib*/libcudart.so.1[0-9]"))


def nvcc(*arguments: str | Path) -> None:
    subprocess.run([toolkit_root() / "bin" / "nvcc", *arguments], check=True)


def build_program(source: Path, output: Path, *flags: str | Path) -> Path:
    """Builds `source` with `-cudart shared`."""
    library = runtime_library()
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "libcudart.so").symlink_to(library)  # the wheels lack this name
        link = [
            "-cudart",
            "shared",
            f"-L{folder}",
            f"-L{library.parent}",
            f"-Xlinker=-rpath,{library.parent}",
        ]
        nvcc("-O2", source, "-o", output, *link, *flags)
    return output
