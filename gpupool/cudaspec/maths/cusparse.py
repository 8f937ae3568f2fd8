"""cuSPARSE. A handle's note is its pointer mode."""

from gpupool.cudaspec.maths.rows import (
    ASK,
    DESTROYS,
    DEVICE,
    QUERY,
    RUN,
    RUN_WAITING,
    SET,
    SETS,
    SPOILS,
    Library,
    Row,
    Statuses,
    each,
    reads,
    result,
    scalar,
    writes,
)

MODE = "noted(handle)"
ON_HOST = {
    **each("alpha beta c_coeff s_coeff result", scalar(MODE)),
    **each("position nnzTotalDevHostPtr nnzC", result(MODE)),
    **each(
        "pBufferSize pBufferSizeInBytes bufferSizeInBytes bufferSize "
        "bufferSize1 bufferSize2 bufferSize3 bufferSize4 bufferSize5",
        writes(),
    ),
}


def _analyses(names: str, on: str) -> Row:
    return Row(names, RUN_WAITING, ON_HOST, DEVICE, SPOILS, on)


LIBRARY = Library(
    "cuSPARSE",
    "cusparse",
    "cusparse",
    (12,),
    ("cusparse.h",),
    "cusparse",
    Statuses(
        "cusparseStatus_t",
        missing="CUSPARSE_STATUS_NOT_INITIALIZED",
        invalid="CUSPARSE_STATUS_INVALID_VALUE",
        failed="CUSPARSE_STATUS_EXECUTION_FAILED",
        unserved="CUSPARSE_STATUS_NOT_SUPPORTED",
    ),
    left_out=r"Logger.* .*[pP]rune.* .*[cC]olor.* .*[cC]sru.* .*_numericBoost SpMMOp.*",
    rows=[
        Row("Create", ASK),
        Row("CreateIdentityPermutation", RUN, others=DEVICE),
        Row("Create.* .*_createDescr", SET, others=DEVICE),
        Row("Destroy.* .*_destroyDescr", SET, effect=DESTROYS),
        Row("SetPointerMode", SET, effect=SETS, note="mode"),
        Row("SpMatSetAttribute", SET, others=reads("dataSize"), effect=SETS, key="attribute"),
        Row(".*Set[A-Z].*", SET, others=DEVICE, effect=SETS),
        Row("Get.*", QUERY, others=writes()),
        Row("SpMatGetAttribute", ASK, others=writes("dataSize")),
        Row(".*Get([A-Z].*)? SpGEMM_getNumProducts", ASK, others=writes()),
        Row("SpVV", RUN, {"result": result(MODE, "data_size(computeType)")}, DEVICE),
        Row("SpMV SpMM SDDMM Axpby Gather Scatter Rot Sp[A-Z]+_solve [SDCZ]bsrm[mv]", RUN, ON_HOST, DEVICE),
        _analyses("SpSV_.*", "spsvDescr"),
        _analyses("SpSM_.*", "spsmDescr"),
        _analyses("SpGEMM.*", "spgemmDescr matC"),
        _analyses("DenseToSparse_analysis", "matB"),
        _analyses("[SDCZ](bsrsv2|bsrsm2|[bc]sric02|[bc]srilu02).*", "info"),
        Row(".*", RUN_WAITING, ON_HOST, DEVICE),
    ],
)
