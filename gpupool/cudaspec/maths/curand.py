"""cuRAND's host API. A generator's state cannot be read, so a move draws its numbers again."""

from gpupool.cudaspec.maths.rows import (
    ADVANCES,
    ASK,
    DESTROYS,
    DEVICE,
    QUERY,
    RUN,
    SET,
    SETS,
    Library,
    Row,
    Statuses,
    writes,
)

LIBRARY = Library(
    "cuRAND",
    "curand",
    "curand",
    (10,),
    ("curand.h",),
    "curand",
    Statuses(
        "curandStatus_t",
        missing="CURAND_STATUS_INITIALIZATION_FAILED",
        invalid="CURAND_STATUS_NOT_INITIALIZED",
        failed="CURAND_STATUS_LAUNCH_FAILURE",
        unserved="CURAND_STATUS_TYPE_ERROR",
    ),
    by_hand="Get(DirectionVectors|ScrambleConstants)(32|64)",
    rows=[
        Row("CreateGenerator", ASK),
        Row("DestroyGenerator", SET, effect=DESTROYS),
        Row("GetVersion GetProperty", QUERY, others=writes()),
        Row("Set.*", SET, effect=SETS),
        Row("GenerateSeeds", RUN, effect=ADVANCES),
        Row("Generate(Uniform)?", RUN, others=DEVICE, effect=ADVANCES, key="4 * num"),
        Row("Generate(LongLong|UniformDouble)", RUN, others=DEVICE, effect=ADVANCES, key="8 * num"),
        Row("Generate((Log)?Normal|Poisson)", RUN, others=DEVICE, effect=ADVANCES, key="4 * n"),
        Row("Generate(Log)?NormalDouble", RUN, others=DEVICE, effect=ADVANCES, key="8 * n"),
    ],
)
