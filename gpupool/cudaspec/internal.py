"""gpupool's own calls to the executor, from the shim or from the executor that a vGPU is leaving."""

from gpupool.cudaspec.areas import AREAS

ROWS = [row for area in AREAS for row in area.own]
