"""cuDNN: the graph API and the older calls. A tensor's note is its second dimension, a CTC loss's batch."""

from gpupool.cudaspec.maths.rows import (
    ASK,
    BUILDS,
    DESTROYS,
    DEVICE,
    QUERY,
    RUN,
    RUN_WAITING,
    SET,
    SETS,
    Library,
    Role,
    Row,
    Statuses,
    each,
    reads,
    scalar,
    writes,
)


def _is(*types: str) -> str:
    return " || ".join(f"attributeType == CUDNN_TYPE_{name}" for name in types)


ARE_OBJECTS = f"({_is('HANDLE', 'BACKEND_DESCRIPTOR')})"
# All the other types are enumerations.
ELEMENT = (
    f"({_is('BOOLEAN', 'CHAR')} ? 1 : {_is('FRACTION')} ? 16 : "
    f"{_is('INT64', 'DOUBLE', 'VOID_PTR')} || {ARE_OBJECTS} ? 8 : 4)"
)
# A tensor that is passed by value has a host pointer among the data pointers, which is read at execution.
SETTING = Role(
    f"{ARE_OBJECTS} ? ROLE_OBJECTS : !({_is('VOID_PTR')}) ? ROLE_IN : "
    "attributeName == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS ? ROLE_LENT : ROLE_POINTERS",
    f"{ELEMENT} * elementCount",
)
READING = Role(f"{ARE_OBJECTS} ? ROLE_OBJECTS : ROLE_OUT", f"{ELEMENT} * requestedElementCount")

SCALARS = each(
    "alpha alpha1 alpha2 beta alphaDataDiff betaDataDiff alphaParamDiff betaParamDiff alphaDgrid betaDgrid "
    "valuePtr",
    scalar(),
)
ALGORITHMS = {"perfResults": writes("requestedAlgoCount"), "returnedAlgoCount": writes()}
BATCH = "noted(probsDesc)"


def _labels(labels: str, lengths: str, input_lengths: str) -> dict[str, Role]:
    return {labels: reads(f"sum_of({lengths}, {BATCH})"), **each(f"{lengths} {input_lengths}", reads(BATCH))}


LIBRARY = Library(
    "cuDNN",
    "cudnn",
    "cudnn",
    (9,),
    ("cudnn.h",),
    "cudnn",
    Statuses(
        "cudnnStatus_t",
        missing="CUDNN_STATUS_NOT_INITIALIZED",
        invalid="CUDNN_STATUS_BAD_PARAM",
        failed="CUDNN_STATUS_EXECUTION_FAILED",
        unserved="CUDNN_STATUS_NOT_SUPPORTED",
    ),
    needs=("cublasLt",),
    left_out=r"""
        .*Callback QueryRuntimeError BackendInitialize .*CudaGraph .*FusedOps.* .*Attn.* .*SeqData.*
        .*TensorTransform.* InitTransformDest TransformTensorEx TransformFilter GetFolded.*
        GetRNNDescriptor_v8 GetRNNDataDescriptor
    """,
    rows=[
        # Scripts log the version, and then fork the workers that use the GPU.
        Row("GetVersion", QUERY, from_version="return parts[0] * 10000 + parts[1] * 100 + parts[2];"),
        Row(
            "GetProperty",
            QUERY,
            others=writes(),
            from_version="if (value && (unsigned)type < 3) return *(int *)value = parts[type], 0;",
        ),
        Row("Create", ASK),
        Row("Destroy", ASK, effect=DESTROYS),
        Row("Create.* BackendCreateDescriptor", SET),
        Row("Destroy.* BackendDestroyDescriptor", SET, effect=DESTROYS),
        Row("BackendSetAttribute", SET, others=SETTING, effect=SETS, key="attributeName"),
        Row("BackendFinalize", SET, effect=BUILDS),
        Row("BackendGetAttribute", ASK, {"elementCount": writes()}, READING, SETS, on="arrayOfElements"),
        Row("GetLastErrorString", ASK, others=writes("max_size")),
        Row(
            "SetTensorNdDescriptor(Ex)?",
            SET,
            others=reads("nbDims"),
            effect=SETS,
            note="nbDims > 1 && dimA ? dimA[1] : 0",
        ),
        Row("SetTensor4dDescriptor(Ex)?", SET, effect=SETS, note="c"),
        Row("SetConvolutionNdDescriptor", SET, others=reads("arrayLength"), effect=SETS),
        Row("Set.*NdDescriptor", SET, others=reads("nbDims"), effect=SETS),
        Row(
            "SetRNNDataDescriptor",
            SET,
            {"seqLengthArray": reads("batchSize"), "paddingFill": scalar()},
            effect=SETS,
        ),
        # A move brings the generators' states along, with the rest of the GPU's memory.
        Row(
            "SetDropoutDescriptor",
            RUN,
            others=DEVICE,
            effect=SETS,
            replayed_as=("states", "cudnnRestoreDropoutDescriptor"),
        ),
        Row("RestoreDropoutDescriptor", SET, others=DEVICE, effect=SETS),
        Row("SetTensor", RUN, SCALARS, DEVICE),
        Row("Set.* RNNSetClip.* DeriveBNTensorDescriptor", SET, effect=SETS),
        Row(
            "DeriveNormTensorDescriptor",
            SET,
            effect=SETS,
            on="derivedNormScaleBiasDesc derivedNormMeanVarDesc",
        ),
        Row("BuildRNNDynamic", ASK, effect=BUILDS, on="rnnDesc", key="miniBatch"),
        Row("GetRNNWeightParams", ASK, {"weightSpace": DEVICE}, writes(), SETS, on="mDesc bDesc"),
        # An RNN's descriptor sees later changes to its dropout's.
        Row("GetDropoutDescriptor GetRNNTempSpaceSizes", ASK, others=writes()),
        Row("GetCTCLossWorkspaceSize", ASK, _labels("labels", "labelLengths", "inputLengths"), writes()),
        Row(
            "GetConvolutionNdDescriptor",
            ASK,
            each("padA strideA dilationA", writes("arrayLengthRequested")),
            writes(),
        ),
        Row(
            "Get.*NdDescriptor",
            ASK,
            each("dimA strideA filterDimA windowDimA paddingA", writes("nbDimsRequested")),
            writes(),
        ),
        Row("Get.*NdForwardOutputDim", QUERY, others=writes("nbDims")),
        Row("Get.* RNNGetClip.* DropoutGet.* .*VersionCheck", QUERY, ALGORITHMS, writes()),
        Row("Find.*", RUN_WAITING, ALGORITHMS, DEVICE),
        Row("CTCLoss", RUN_WAITING, _labels("hostLabels", "hostLabelLengths", "hostInputLengths"), DEVICE),
        Row(".*", RUN, SCALARS, DEVICE),
    ],
)
