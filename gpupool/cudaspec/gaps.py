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
    Family("Tensor maps, other than tiled ones", "TensorMap"),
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
    "cuSPARSELt": ("libcusparseLt",),
    "cuSOLVERMg": ("libcusolverMg",),
    "NVBLAS": ("libnvblas",),
    "cuDNN's parts, if linked to directly": ("libcudnn_",),
    "the maths libraries of CUDA 11 and before": (
        "libcublas.",
        "libcublasLt.",
        "libcudnn.",
        "libcufft.",
        "libcusolver.",
        "libcusparse.",
    ),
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

MATHS_LEFT_OUT = {
    "cuBLASLt": "Descriptors in the program's own memory (`*Init`), emulation descriptors, logging, the "
    "heuristics cache's settings",
    "cuBLAS": "cuBLASXt, the legacy API of `cublas.h`, grouped products, `RotgEx`, `RotmgEx`, logging",
    "cuDNN": "Fused-ops plans, the older multi-head attention, tensor transforms, getters of RNN "
    "descriptors, callbacks, filling CUDA graphs directly",
    "cuFFT": "Several GPUs, callbacks, work-area policies",
    "cuRAND": "Host generators, discrete distributions, binomials. The device API is part of the program, "
    "and works",
    "cuSPARSE": "Pruning, colouring, `csru2csr`, `numericBoost`, `SpMMOp`, logging",
    "cuSOLVER": "`IRS*`, cuSOLVERRf, logging, and of cuSOLVERSp all but `csrlsvqr`, `csrlsvchol` and "
    "`csreigvsi`",
}

# As tested on a GPU against native runs, remote and moved.
FRAMEWORKS = {
    "PyTorch 2.11, from PyPI": (
        "Training and inference, autocast, DataLoader workers with pinned memory, streams, CUDA graphs, "
        "`expandable_segments`, `torch.compile` and Triton, `torch.linalg`, `torch.fft`, sparse products, "
        "saving and loading, Jupyter kernels, `torchrun` with gloo"
    ),
    "PyTorch's operators": (
        "None of those whose own samples run natively fails remotely, or gives a wrong value. "
        "[Development](development.md#pytorchs-operators) has the counts"
    ),
    "What PyTorch cannot do": (
        "NCCL (use gloo, or `--direct`), passing CUDA tensors between processes, 2:4 sparsity through "
        "cuSPARSELt, GPUDirect Storage, and torchvision's JPEG decoding on the GPU"
    ),
    "`torch.profiler`": "Records the host's events but no GPU work, since CUPTI is not served",
    "CuPy 14": "Kernels, `linalg`, `fft`, `random` and sparse products. Not cuTENSOR or NCCL",
    "JAX 0.11": "Products, convolutions, FFTs and gradients under `jit` work. Nothing more was tried",
    "MPI and mpi4py": "Managed and pinned buffers with any MPI, and device pointers with a CUDA-aware one, "
    "through host memory. See [Buffers for MPI](programs.md#buffers-for-mpi)",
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
    "Tensor maps": "Tiled ones",
}

# Calls that are served, but not in all that they can do natively.
SERVED_IN_PART = {
    "Managed memory": (
        "Host and GPU agree at launches and waits, as on a device without concurrent managed access. It must "
        "fit in the vGPU's memory. Advice and prefetches are checked and reported back, and move nothing"
    ),
    "Mapped and registered memory": (
        "The same, unless it is pinned by CUDA and the GPU is local. No I/O memory. "
        "See [Memory that both sides use](programs.md#memory-that-both-sides-use)"
    ),
    "Pools and virtual memory": (
        "Device memory alone, and not shared with other processes. Memory is mapped into addresses that were "
        "reserved while its own device was current"
    ),
    "Arrays and textures": (
        "No block-compressed, video or 10-bit formats, and no sparse or deferred arrays. Copies must cover "
        "whole elements, and a texture cannot lie over pageable memory"
    ),
    "Graphs": (
        "No conditional nodes, nor nodes for external semaphores or stream memory operations. Kernels cannot "
        "launch or update graphs. An allocation node is for the current device alone, and its graph holds "
        "that memory for as long as it lives, without sharing it with other graphs"
    ),
    "Library calls in a graph": (
        "Each is one node, which shows as an empty one. cuRAND's draws, cuDNN's dropout set-up and calls "
        "with a host buffer cannot be captured"
    ),
    "Modules and libraries": "No JIT options that list symbols, and no tables of host functions and data",
    "Contexts and events": "No affinity or graphics parameters, and no interprocess events",
    "Pointer attributes": "No peer tokens, and none about hardware decompression or memory blocks",
}

# The state that keeps a vGPU from moving, and why.
UNMOVABLE = {
    "The address of a module variable is held, and the variable lies elsewhere at the destination": (
        "The driver chooses these addresses. They are normally the same, but can differ once variables "
        "exceed 2 MiB in all, after a module was unloaded, or between driver versions. Held means given out "
        "by `cudaGetSymbolAddress` or `cuModuleGetGlobal`, or found in GPU memory. String literals and "
        "vtables are variables too"
    ),
    "A texture or surface object cannot get the same handle at the destination": (
        "Kernels read these handles from memory, and the driver chooses them"
    ),
    "A library's object holds the result of an analysis": (
        "That is cuSPARSE's triangular solves, incomplete factorisations, sparse-sparse products and "
        "conversions from dense, and cuSOLVER's Jacobi methods. It follows from data that may have changed "
        "since. PyTorch keeps such objects for one operation, so a second try usually succeeds"
    ),
    "A cuRAND generator has a very long history": (
        "Its state cannot be read, so a move draws its numbers again. That is given up past 100,000 changes "
        "of size or kind, or 4 TiB, with each call counted as 1 MiB more"
    ),
    "A kernel in use can reach `malloc`, or launches kernels": (
        "The device's heap and its runtime's state cannot be copied. An indirect call counts if the module "
        "uses `malloc` anywhere"
    ),
    "Code built with `-rdc` or `-G` has function pointers that lie elsewhere, or that no variable shows": (
        "The driver chooses these addresses too. Virtual methods do not count"
    ),
    "Linked files have variables of the same name, or literals of the same name that lie elsewhere": (
        "The driver finds only one of them by name, so the others cannot be copied"
    ),
}

# What else makes a move fail.
MOVE_FAILURES = {
    "The destination is another model, has too little memory, or dies": "The state has to fit, unchanged",
    "The destination lacks a library's version": "Another version may compute other bits, or lack a plan",
    "GPU work does not finish within 30 s, or a process is stopped": "The pause has a deadline",
    "Its modules have more than 131,072 variables": "Memory is searched for pointers to all of them at once",
    "The GPU has failed with a CUDA error": "There is no state left to copy",
}


def family_of(call: str) -> Family:
    return next((each for each in FAMILIES if any(word in call for word in each.words.split())), OTHERS)


def library_of(file: str) -> str | None:
    """Of a file that has no stand-in."""
    return next((title for title, starts in LIBRARIES.items() if file.startswith(starts)), None)
