"""The pinned CUDA toolkit that tests and maintainers' commands use. Installing needs none."""

import shutil
import subprocess
import sysconfig
from pathlib import Path


def toolkit_root() -> Path:
    """NVIDIA's wheels from the dev dependencies, or else the toolkit of the nvcc on PATH."""
    wheels = Path(sysconfig.get_path("purelib")) / "nvidia" / "cu13"
    if (wheels / "bin" / "nvcc").exists():
        return wheels
    if on_path := shutil.which("nvcc"):
        return Path(on_path).resolve().parent.parent
    raise FileNotFoundError("no nvcc was found. Run `uv sync` to fetch one.")


def runtime_library() -> Path:
    return next(toolkit_root().glob("lib*/libcudart.so.13"))


def nvcc(*arguments: str | Path) -> None:
    subprocess.run([toolkit_root() / "bin" / "nvcc", *arguments], check=True)


def build_program(source: Path, output: Path, *flags: str | Path) -> Path:
    """Builds `source` the way `-cudart shared` does, which the wheels' missing libcudart.so rules out."""
    library = runtime_library()
    link = ["-cudart", "none", f"-L{library.parent}", "-Xlinker", f"-l:{library.name},-rpath,{library.parent}"]
    nvcc("-O2", source, "-o", output, *link, *flags)
    return output
