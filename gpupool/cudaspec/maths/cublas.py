"""cuBLAS. A handle's note is its pointer mode."""

from gpupool.cudaspec.maths.rows import (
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
    each,
    result,
    scalar,
    writes,
)

STATUSES = Statuses(
    "cublasStatus_t",
    missing="CUBLAS_STATUS_NOT_INITIALIZED",
    invalid="CUBLAS_STATUS_INVALID_VALUE",
    failed="CUBLAS_STATUS_EXECUTION_FAILED",
    unserved="CUBLAS_STATUS_NOT_SUPPORTED",
)
MODE = "noted(handle)"
WIDE = "(_v2)?(_64)?"

LIBRARY = Library(
    "cuBLAS",
    "cublas",
    "cublas",
    (13, 12),
    ("cublas_v2.h",),
    "cublas",
    STATUSES,
    needs=("cublasLt",),
    left_out=r".*Logger.* .*Grouped.* Xerbla Rotm?gEx Uint8gemmBias",
    by_hand=r"[GS]et(Vector|Matrix)(Async)?(_64)?",
    rows=[
        Row("Create_v2", ASK),
        Row("Destroy_v2", ASK, effect=DESTROYS),
        Row("SetPointerMode_v2", SET, effect=SETS, note="mode"),
        Row("Set[A-Z].*", SET, others=DEVICE, effect=SETS),
        Row("Get.*CountPointer", ASK, others=writes()),
        Row("Get[A-Z].*", QUERY, others=writes()),
        Row("(Nrm2|Dotc?|Asum)Ex(_64)?", RUN, {"result": result(MODE, "data_size(resultType)")}, DEVICE),
        Row("[SDCZ]rotg_v2", RUN, others=result(MODE)),
        Row("[SD]rotmg_v2", RUN, {"y1": scalar(MODE), "param": result(MODE, "5 * ITEM")}, result(MODE)),
        Row(f"([SD]rotm|RotmEx){WIDE}", RUN, {"param": scalar(MODE, 5)}, DEVICE),
        Row("[SDCZ](geqrf|gels|getrs)Batched", RUN, {"info": writes()}, DEVICE),
        Row(".*", RUN, {**each("alpha beta c s", scalar(MODE)), "result": result(MODE)}, DEVICE),
    ],
)
