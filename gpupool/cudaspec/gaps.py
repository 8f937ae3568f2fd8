"""What the tables cover and leave out, in words: for docs/compatibility.md and `gpupool doctor`.

Whether a call is served follows from the areas alone. A family only gives a name to those that are not.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Family:
    title: str
    words: str  # a call's name holds one of these
    instead: str = ""


OTHERS = Family("Other calls", "")
# The first that matches holds.
FAMILIES = [
    Family("Graphics: OpenGL, EGL, VDPAU", "Graphics GL VDPAU", "Copy through host memory."),
    Family(
        "External memory and semaphores",
        "ExternalMemory ExternalSemaphore NvSci",
        "Copy through host memory.",
    ),
    Family(
        "Sharing between processes",
        "Ipc ShareableHandle ExportPointer ImportPointer HandleForAddressRange",
        "Use threads, or copy through shared host memory.",
    ),
    Family(
        "Direct links between devices",
        "Multicast RDMA AtomicCapabilities MultiDevice",
        "Copy with `cudaMemcpyPeer`.",
    ),
    Family(
        "Green contexts", "GreenCtx DevResource DevSmResource ExecAffinity", "Use streams with priorities."
    ),
    Family("Sparse and planar arrays", "Sparse MapArray GetPlane MemoryRequirements", "Use ordinary arrays."),
    Family("Texture and surface references", "TexRef SurfRef", "Use texture and surface objects."),
    Family("Tensor maps", "TensorMap"),
    Family("Stream memory operations", "WaitValue WriteValue BatchMemOp", "Use events and fills."),
    Family("Batched memory calls", "Batch", "Make one call for each range."),
    Family("Graphs", "Graph UserObject Capture", "Launch that work in a stream."),
    Family(
        "Checkpoints, core dumps, logs, notifications", "Checkpoint Coredump Logs AsyncNotification Profiler"
    ),
    Family("Private tables", "GetExportTable"),
    OTHERS,
]

# These reach the driver through its private tables. Each is given by how its files' names begin.
LIBRARIES = {
    "cuBLAS": ("libcublas", "libnvblas"),
    "cuDNN": ("libcudnn",),
    "cuFFT": ("libcufft",),
    "cuRAND's host API": ("libcurand",),
    "cuSOLVER": ("libcusolver",),
    "cuSPARSE": ("libcusparse",),
    "cuTENSOR": ("libcutensor",),
    "NPP": ("libnpp",),
    "nvJPEG": ("libnvjpeg",),
    "NCCL": ("libnccl",),
    "NVSHMEM": ("libnvshmem",),
    "cuFile": ("libcufile",),
    "CUPTI": ("libcupti",),
    "TensorRT": ("libnvinfer",),
    "OptiX": ("libnvoptix",),
    "the video codecs": ("libnvcuvid", "libnvidia-encode"),
}

# By the areas' titles.
SUMMARIES = {
    "Versions and errors": "Error names and texts, `cuGetProcAddress` by version",
    "Devices and contexts": "Properties, limits, `CUDA_VISIBLE_DEVICES`, contexts and each thread's stack",
    "Memory": "Device, pitched, pinned, mapped, registered and managed memory; prefetch and advice",
    "Pools and virtual memory": "Stream-ordered allocation; reserving, creating and mapping",
    "Copies and fills": "Blocking or in a stream, also between vGPUs and to and from variables",
    "Arrays, textures and surfaces": "2D and 3D copies, arrays, mipmaps, texture and surface objects",
    "Modules and linking": "Fatbins, cubins, PTX and NVRTC's output; libraries, variables, linking",
    "Launches": "Plain and cooperative launches, attributes, occupancy; `printf` and `assert`",
    "Streams and events": "Priorities, waits, timing, host functions",
    "Graphs": "Built, captured and updated",
}

# Calls that are served, but not in all that they can do natively.
SERVED_IN_PART: dict[str, str] = {}

# The state that keeps a vGPU from moving, and why.
UNMOVABLE = {
    "The address of a module variable is held, and the variable lies elsewhere at the destination": (
        "The driver chooses these addresses. They are normally the same, but can differ after a module was "
        "unloaded, or between driver versions. Held means given out by `cudaGetSymbolAddress` or "
        "`cuModuleGetGlobal`, or found in GPU memory"
    ),
    "A texture or surface object cannot get the same handle at the destination": (
        "Kernels read these handles from memory, and the driver chooses them"
    ),
    "Kernels use `malloc`": "The device's heap cannot be copied",
    "Code built with `-rdc` or `-G` has function pointers or virtual methods": (
        "Those addresses belong to one executor"
    ),
}

# What else makes a move fail.
MOVE_FAILURES = {
    "The destination is another model, has too little memory, or dies": "The state has to fit, unchanged",
    "GPU work does not finish within 30 s, or a process is stopped": "The pause has a deadline",
    "The GPU has failed with a CUDA error": "There is no state left to copy",
}


def family_of(call: str) -> Family:
    return next((each for each in FAMILIES if any(word in call for word in each.words.split())), OTHERS)


def library_of(file: str) -> str | None:
    return next((title for title, starts in LIBRARIES.items() if file.startswith(starts)), None)
