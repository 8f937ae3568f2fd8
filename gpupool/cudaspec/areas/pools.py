"""Stream-ordered pools, and virtual memory."""

from gpupool.cudaspec.rows import Area

AREA = Area(
    "Pools and virtual memory",
)
