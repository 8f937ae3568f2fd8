"""The served calls, a file for each part of CUDA."""

from gpupool.cudaspec.areas import (
    arrays,
    copies,
    devices,
    graphs,
    launches,
    library,
    maths,
    memory,
    modules,
    moves,
    pools,
    streams,
)

AREAS = [
    each.AREA
    for each in (
        library,
        devices,
        memory,
        pools,
        copies,
        arrays,
        modules,
        launches,
        streams,
        graphs,
        maths,
        moves,
    )
]
