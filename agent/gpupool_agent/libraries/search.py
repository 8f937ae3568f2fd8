"""Where an agent looks for library sets by itself. It runs nothing that it finds."""

import os
import platform
import site
from pathlib import Path

from gpupool_agent.libraries.sets import matching, places_in, real, sites_in

TOOLKITS = Path("/usr/local")
SYSTEM_FOLDERS = (f"/usr/lib/{platform.machine()}-linux-gnu", "/usr/lib64", "/usr/lib")


def usual_places() -> list[Path]:
    """The best first."""
    own = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
    folders = [
        *map(Path, own),
        *(found for folder in _listed("PATH") for found in sites_in(folder.parent)),
        *_listed("CUDA_HOME"),
        *_listed("CONDA_PREFIX"),
        *matching(TOOLKITS, "cuda*"),
        *_listed("LD_LIBRARY_PATH"),
        *map(Path, SYSTEM_FOLDERS),
    ]
    return [place for folder in dict.fromkeys(map(real, folders)) for place in places_in(folder)]


def _listed(variable: str) -> list[Path]:
    return [Path(entry).absolute() for entry in os.environ.get(variable, "").split(os.pathsep) if entry]
