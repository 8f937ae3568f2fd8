"""Copies and fills."""

from gpupool.cudaspec.rows import BLOCKS, QUEUED, WAITS, Area, Device, InBytes, OutBytes, own

AREA = Area(
    "Copies and fills",
    own=[
        own("gpFill", QUEUED, "Fill fill, CUstream stream"),
        own(
            "gpCopy",
            QUEUED,
            "CUdeviceptr to, CUdeviceptr source, size_t size, CUstream stream",
            to=Device("size"),
            source=Device("size"),
        ),
        own(
            "gpUploadInline",
            QUEUED,
            "CUdeviceptr to, const void *bytes, size_t size, CUstream stream",
            to=Device("size"),
            bytes=InBytes("size"),
        ),
        own("gpUpload", QUEUED, "CUdeviceptr to, size_t size, CUstream stream", to=Device("size")),
        own(
            "gpUploadPinned",
            QUEUED,
            "CUdeviceptr to, uint64_t host, size_t size, CUstream stream",
            to=Device("size"),
        ),
        own(
            "gpDownloadInline",
            BLOCKS,
            "void *bytes, CUdeviceptr source, size_t size, CUstream stream",
            bytes=OutBytes("size"),
            source=Device("size"),
        ),
        own(
            "gpDownload",
            WAITS,
            "uint64_t download, CUdeviceptr source, size_t size, size_t offset, CUstream stream",
            source=Device("size"),
        ),
        own(
            "gpDownloadLater",
            QUEUED,
            "uint64_t download, CUdeviceptr source, size_t size, CUstream stream",
            source=Device("size"),
        ),
        own(
            "gpDownloadPinned",
            QUEUED,
            "uint64_t host, CUdeviceptr source, size_t size, CUstream stream",
            source=Device("size"),
        ),
    ],
    driver="""
        cuMemcpy cuMemcpyAsync cuMemcpyHtoD_v2 cuMemcpyHtoDAsync_v2 cuMemcpyDtoH_v2 cuMemcpyDtoHAsync_v2
        cuMemcpyDtoD_v2 cuMemcpyDtoDAsync_v2 cuMemcpyPeer cuMemcpyPeerAsync
        cuMemsetD8_v2 cuMemsetD16_v2 cuMemsetD32_v2 cuMemsetD8Async cuMemsetD16Async cuMemsetD32Async
        cuMemsetD2D8_v2 cuMemsetD2D16_v2 cuMemsetD2D32_v2 cuMemsetD2D8Async cuMemsetD2D16Async
        cuMemsetD2D32Async
    """,
    runtime="""
        cudaMemcpy cudaMemcpyAsync cudaMemcpyPeer cudaMemcpyPeerAsync cudaMemset cudaMemsetAsync
        cudaMemcpyToSymbol cudaMemcpyToSymbolAsync cudaMemcpyFromSymbol cudaMemcpyFromSymbolAsync
        cudaGetSymbolAddress cudaGetSymbolSize
    """,
    types="CUDA_MEMSET_NODE_PARAMS",
    used_by_executor="""
        cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemcpyAsync
        cuMemsetD8Async cuMemsetD16Async cuMemsetD32Async cuMemsetD2D8Async cuMemsetD2D16Async
        cuMemsetD2D32Async
    """,
)
