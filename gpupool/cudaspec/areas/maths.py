"""What carries the calls of gpupool/cudaspec/maths, and tensor maps, which are remembered as those are."""

from gpupool.cudaspec.rows import QUEUED, WAITS, Area, InBytes, Out, OutBytes, Sets, Text, own

CALL = InBytes("size")

AREA = Area(
    "Tensor maps",
    own=[
        own("gpFindLibrary", WAITS, "unsigned library, uint32_t wanted, uint32_t *found", found=Out()),
        own("gpLoadLibrary", WAITS, "unsigned library, uint32_t version", Sets(key="library")),
        own("gpSetVariable", QUEUED, "unsigned which, const char *text", Sets(key="which"), text=Text()),
        own("gpQueueMaths", QUEUED, "const void *call, size_t size", call=CALL),
        own(
            "gpAskMaths",
            WAITS,
            "const void *call, size_t size, void *answer, size_t answer_size",
            call=CALL,
            answer=OutBytes("answer_size", most="MAX_MATHS_BYTES"),
        ),
        own("gpLaunchRecording", QUEUED, "uint64_t recording, CUstream stream"),
        own("gpForgetRecording", QUEUED, "uint64_t recording"),
        own("gpReplayMaths", QUEUED, "const void *call, size_t size, uint64_t times", call=CALL),
        own("gpRehearseMaths", QUEUED, "const void *call, size_t size", call=CALL),
        own("gpEncodeTensorMap", WAITS, "TensorMapRecipe recipe, CUtensorMap *map", map=Out()),
    ],
    driver="cuTensorMapEncodeTiled",
    used_by_executor="cuStreamBeginCapture_v2 cuStreamEndCapture cuTensorMapEncodeTiled",
)
