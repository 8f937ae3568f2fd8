"""The runtime API (libcudart), gathered from the areas. The shim writes it on top of the driver API."""

from gpupool.cudaspec.areas import AREAS

IN_SHIM = [name for area in AREAS for name in area.runtime.split()]
COMPILER_CALLS = [name for area in AREAS for name in area.compiler.split()]
EXTRA_TYPES = [name for area in AREAS for name in area.types.split() if not name.startswith("CU")]
