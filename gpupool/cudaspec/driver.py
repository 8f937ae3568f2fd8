"""The driver API (libcuda), gathered from the areas."""

from gpupool.cudaspec.areas import AREAS

FORWARDED = [row for area in AREAS for row in area.forwarded]
IN_SHIM = [name for area in AREAS for name in area.driver.split()]
USED_BY_EXECUTOR = [name for area in AREAS for name in area.used_by_executor.split()]
EXTRA_TYPES = [name for area in AREAS for name in area.types.split() if name.startswith("CU")]
