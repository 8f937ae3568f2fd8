"""Pitched memory, 2D and 3D copies, arrays, textures and surfaces."""

from gpupool.cudaspec.rows import QUEUED, WAITS, Area, Creates, Destroys, Out, own

AREA = Area(
    "Arrays, textures and surfaces",
    own=[
        own("gpCopyBox", QUEUED, "BoxSide to, BoxSide from, Extent extent, CUstream stream"),
        # Staging is named by an alias, as a variable is, so that ordinary uploads and downloads reach it.
        own("gpTakeStaging", QUEUED, "GpVariable *staging, CUstream stream", staging=Creates()),
        own("gpReturnStaging", QUEUED, "GpVariable staging, CUstream stream", staging=Destroys()),
        own(
            "gpCreateArray",
            WAITS,
            "CUarray *array, CUDA_ARRAY3D_DESCRIPTOR shape, CUDA_ARRAY3D_DESCRIPTOR *made",
            array=Creates(),
            made=Out(),
        ),
        own("gpDestroyArray", WAITS, "CUarray array", array=Destroys()),
        own(
            "gpCreateMipmap",
            WAITS,
            "CUmipmappedArray *mipmap, CUDA_ARRAY3D_DESCRIPTOR shape, unsigned levels",
            mipmap=Creates(),
        ),
        own(
            "gpFindLevel",
            WAITS,
            "CUarray *array, CUmipmappedArray mipmap, unsigned level, CUDA_ARRAY3D_DESCRIPTOR *made",
            array=Creates(parent="mipmap"),
            made=Out(),
        ),
        own("gpDestroyMipmap", WAITS, "CUmipmappedArray mipmap", mipmap=Destroys()),
        # Surfaces too: the driver numbers both kinds together.
        own(
            "gpCreateTexture",
            WAITS,
            "GpTexture *texture, TextureOrder order, TextureFacts *facts",
            texture=Creates(),
            facts=Out(),
        ),
        own("gpDestroyTexture", QUEUED, "GpTexture texture", texture=Destroys()),
        own("gpDropPlaceholders", WAITS, ""),
        own(
            "gpLinearTextureLimit",
            WAITS,
            "size_t *width, CUarray_format format, unsigned channels",
            width=Out(),
        ),
    ],
    driver="""
        cuMemAllocPitch_v2 cuMemcpy2D_v2 cuMemcpy2DUnaligned_v2 cuMemcpy2DAsync_v2
        cuMemcpy3D_v2 cuMemcpy3DAsync_v2 cuMemcpy3DPeer cuMemcpy3DPeerAsync
        cuMemcpyHtoA_v2 cuMemcpyHtoAAsync_v2 cuMemcpyAtoH_v2 cuMemcpyAtoHAsync_v2
        cuMemcpyDtoA_v2 cuMemcpyAtoD_v2 cuMemcpyAtoA_v2
        cuArrayCreate_v2 cuArray3DCreate_v2 cuArrayDestroy cuArrayGetDescriptor_v2 cuArray3DGetDescriptor_v2
        cuMipmappedArrayCreate cuMipmappedArrayGetLevel cuMipmappedArrayDestroy
        cuTexObjectCreate cuTexObjectDestroy
        cuTexObjectGetResourceDesc cuTexObjectGetTextureDesc cuTexObjectGetResourceViewDesc
        cuSurfObjectCreate cuSurfObjectDestroy cuSurfObjectGetResourceDesc
        cuDeviceGetTexture1DLinearMaxWidth
    """,
    runtime="""
        cudaMallocPitch cudaMalloc3D cudaMemset2D cudaMemset2DAsync cudaMemset3D cudaMemset3DAsync
        cudaMemcpy2D cudaMemcpy2DAsync cudaMemcpy3D cudaMemcpy3DAsync cudaMemcpy3DPeer cudaMemcpy3DPeerAsync
        cudaMemcpy2DToArray cudaMemcpy2DToArrayAsync cudaMemcpy2DFromArray cudaMemcpy2DFromArrayAsync
        cudaMemcpy2DArrayToArray cudaMemcpyArrayToArray
        cudaMemcpyToArray cudaMemcpyToArrayAsync cudaMemcpyFromArray cudaMemcpyFromArrayAsync
        cudaCreateChannelDesc cudaGetChannelDesc cudaArrayGetInfo cudaMallocArray cudaMalloc3DArray
        cudaFreeArray cudaMallocMipmappedArray cudaGetMipmappedArrayLevel cudaFreeMipmappedArray
        cudaCreateTextureObject cudaDestroyTextureObject cudaGetTextureObjectResourceDesc
        cudaGetTextureObjectTextureDesc cudaGetTextureObjectResourceViewDesc
        cudaCreateSurfaceObject cudaDestroySurfaceObject cudaGetSurfaceObjectResourceDesc
        cudaDeviceGetTexture1DLinearMaxWidth
    """,
    used_by_executor="""
        cuMemcpy3DAsync_v2 cuArray3DCreate_v2 cuArray3DGetDescriptor_v2 cuArrayDestroy
        cuMipmappedArrayCreate cuMipmappedArrayGetLevel cuMipmappedArrayDestroy
        cuTexObjectCreate cuTexObjectDestroy cuTexObjectGetTextureDesc cuTexObjectGetResourceViewDesc
        cuSurfObjectCreate cuSurfObjectDestroy cuDeviceGetTexture1DLinearMaxWidth
    """,
    types="CUDA_MEMCPY3D cudaMemcpy3DParms",
)
