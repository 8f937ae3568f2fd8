"""Graphs: built, captured and updated."""

from gpupool.cudaspec.rows import Area

AREA = Area(
    "Graphs",
)
