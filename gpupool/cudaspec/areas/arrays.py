"""Pitched memory, 2D and 3D copies, arrays, textures and surfaces."""

from gpupool.cudaspec.rows import Area

AREA = Area(
    "Arrays, textures and surfaces",
    types="CUDA_MEMCPY3D cudaMemcpy3DParms",
)
