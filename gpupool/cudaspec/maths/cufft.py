"""cuFFT, on one GPU and without callbacks."""

from gpupool.cudaspec.maths.rows import (
    ASK,
    BUILDS,
    DESTROYS,
    DEVICE,
    QUERY,
    RUN,
    SET,
    SETS,
    Library,
    Row,
    Statuses,
    each,
    reads,
    writes,
)

EXTENTS = each("n inembed onembed", reads("rank"))

LIBRARY = Library(
    "cuFFT",
    "cufft",
    "cufft",
    (12, 11),
    ("cufftXt.h",),
    "cufft",
    Statuses(
        "cufftResult",
        missing="CUFFT_SETUP_FAILED",
        invalid="CUFFT_INVALID_PLAN",
        failed="CUFFT_EXEC_FAILED",
        unserved="CUFFT_NOT_SUPPORTED",
    ),
    rows=[
        Row("Create Plan.*", ASK, EXTENTS),
        Row("Destroy", SET, effect=DESTROYS),
        Row("(Xt)?MakePlan.*", ASK, EXTENTS, writes(), BUILDS),
        Row("GetVersion GetProperty", QUERY, others=writes()),
        Row("(Xt)?GetSize.* Estimate.* GetPlanPropertyInt64", ASK, EXTENTS, writes()),
        Row("SetPlanPropertyInt64 ResetPlanProperty", SET, effect=SETS, key="property"),
        Row("SetWorkArea SetAutoAllocation SetStream", SET, others=DEVICE, effect=SETS),
        Row("Exec.* XtExec", RUN, others=DEVICE),
    ],
)
