"""Graphs: built, captured and updated."""

from gpupool.cudaspec.rows import CHOSEN, QUEUED, Area, Creates, Destroys, InBytes, own

AREA = Area(
    "Graphs",
    own=[
        own(
            "gpAddGraph",
            QUEUED,
            "CUgraphExec *graph, uint64_t flags, const void *plan, size_t size",
            graph=Creates(),
            plan=InBytes("size"),
        ),
        own("gpLaunchGraph", CHOSEN, "CUgraphExec graph, CUstream stream"),
        own("gpRemoveGraph", QUEUED, "CUgraphExec graph", graph=Destroys()),
    ],
    driver="""
        cuDeviceGetGraphMemAttribute cuDeviceGraphMemTrim cuDeviceSetGraphMemAttribute
        cuGraphAddChildGraphNode cuGraphAddDependencies cuGraphAddDependencies_v2 cuGraphAddEmptyNode
        cuGraphAddEventRecordNode cuGraphAddEventWaitNode cuGraphAddHostNode cuGraphAddKernelNode
        cuGraphAddKernelNode_v2 cuGraphAddMemAllocNode cuGraphAddMemFreeNode cuGraphAddMemcpyNode
        cuGraphAddMemsetNode cuGraphAddNode cuGraphAddNode_v2 cuGraphChildGraphNodeGetGraph cuGraphClone
        cuGraphCreate cuGraphDebugDotPrint cuGraphDestroy cuGraphDestroyNode cuGraphEventRecordNodeGetEvent
        cuGraphEventRecordNodeSetEvent cuGraphEventWaitNodeGetEvent cuGraphEventWaitNodeSetEvent
        cuGraphExecChildGraphNodeSetParams cuGraphExecDestroy cuGraphExecEventRecordNodeSetEvent
        cuGraphExecEventWaitNodeSetEvent cuGraphExecGetFlags cuGraphExecHostNodeSetParams
        cuGraphExecKernelNodeSetParams cuGraphExecKernelNodeSetParams_v2 cuGraphExecMemcpyNodeSetParams
        cuGraphExecMemsetNodeSetParams cuGraphExecNodeSetParams cuGraphExecUpdate cuGraphExecUpdate_v2
        cuGraphGetEdges cuGraphGetEdges_v2 cuGraphGetNodes cuGraphGetRootNodes cuGraphHostNodeGetParams
        cuGraphHostNodeSetParams cuGraphInstantiate cuGraphInstantiateWithFlags cuGraphInstantiateWithParams
        cuGraphInstantiate_v2 cuGraphKernelNodeCopyAttributes cuGraphKernelNodeGetAttribute
        cuGraphKernelNodeGetParams cuGraphKernelNodeGetParams_v2 cuGraphKernelNodeSetAttribute
        cuGraphKernelNodeSetParams cuGraphKernelNodeSetParams_v2 cuGraphLaunch cuGraphMemAllocNodeGetParams
        cuGraphMemFreeNodeGetParams cuGraphMemcpyNodeGetParams cuGraphMemcpyNodeSetParams
        cuGraphMemsetNodeGetParams cuGraphMemsetNodeSetParams cuGraphNodeFindInClone
        cuGraphNodeGetDependencies cuGraphNodeGetDependencies_v2 cuGraphNodeGetDependentNodes
        cuGraphNodeGetDependentNodes_v2 cuGraphNodeGetEnabled cuGraphNodeGetType cuGraphNodeSetEnabled
        cuGraphNodeSetParams cuGraphReleaseUserObject cuGraphRemoveDependencies cuGraphRemoveDependencies_v2
        cuGraphRetainUserObject cuGraphUpload cuStreamBeginCapture cuStreamBeginCaptureToGraph
        cuStreamBeginCapture_v2 cuStreamEndCapture cuStreamGetCaptureInfo cuStreamGetCaptureInfo_v2
        cuStreamGetCaptureInfo_v3 cuStreamIsCapturing cuStreamUpdateCaptureDependencies
        cuStreamUpdateCaptureDependencies_v2 cuThreadExchangeStreamCaptureMode cuUserObjectCreate
        cuUserObjectRelease cuUserObjectRetain
    """,
    runtime="""
        cudaDeviceGetGraphMemAttribute cudaDeviceGraphMemTrim cudaDeviceSetGraphMemAttribute
        cudaGraphAddChildGraphNode cudaGraphAddDependencies cudaGraphAddEmptyNode
        cudaGraphAddEventRecordNode cudaGraphAddEventWaitNode cudaGraphAddHostNode cudaGraphAddKernelNode
        cudaGraphAddMemAllocNode cudaGraphAddMemFreeNode cudaGraphAddMemcpyNode cudaGraphAddMemcpyNode1D
        cudaGraphAddMemcpyNodeFromSymbol cudaGraphAddMemcpyNodeToSymbol cudaGraphAddMemsetNode
        cudaGraphAddNode cudaGraphChildGraphNodeGetGraph cudaGraphClone cudaGraphCreate
        cudaGraphDebugDotPrint cudaGraphDestroy cudaGraphDestroyNode cudaGraphEventRecordNodeGetEvent
        cudaGraphEventRecordNodeSetEvent cudaGraphEventWaitNodeGetEvent cudaGraphEventWaitNodeSetEvent
        cudaGraphExecChildGraphNodeSetParams cudaGraphExecDestroy cudaGraphExecEventRecordNodeSetEvent
        cudaGraphExecEventWaitNodeSetEvent cudaGraphExecGetFlags cudaGraphExecHostNodeSetParams
        cudaGraphExecKernelNodeSetParams cudaGraphExecMemcpyNodeSetParams cudaGraphExecMemcpyNodeSetParams1D
        cudaGraphExecMemcpyNodeSetParamsFromSymbol cudaGraphExecMemcpyNodeSetParamsToSymbol
        cudaGraphExecMemsetNodeSetParams cudaGraphExecNodeSetParams cudaGraphExecUpdate cudaGraphGetEdges
        cudaGraphGetNodes cudaGraphGetRootNodes cudaGraphHostNodeGetParams cudaGraphHostNodeSetParams
        cudaGraphInstantiate cudaGraphInstantiateWithFlags cudaGraphInstantiateWithParams
        cudaGraphKernelNodeCopyAttributes cudaGraphKernelNodeGetAttribute cudaGraphKernelNodeGetParams
        cudaGraphKernelNodeSetAttribute cudaGraphKernelNodeSetParams cudaGraphLaunch
        cudaGraphMemAllocNodeGetParams cudaGraphMemFreeNodeGetParams cudaGraphMemcpyNodeGetParams
        cudaGraphMemcpyNodeSetParams cudaGraphMemcpyNodeSetParams1D cudaGraphMemcpyNodeSetParamsFromSymbol
        cudaGraphMemcpyNodeSetParamsToSymbol cudaGraphMemsetNodeGetParams cudaGraphMemsetNodeSetParams
        cudaGraphNodeFindInClone cudaGraphNodeGetDependencies cudaGraphNodeGetDependentNodes
        cudaGraphNodeGetEnabled cudaGraphNodeGetType cudaGraphNodeSetEnabled cudaGraphNodeSetParams
        cudaGraphReleaseUserObject cudaGraphRemoveDependencies cudaGraphRetainUserObject cudaGraphUpload
        cudaStreamBeginCapture cudaStreamBeginCaptureToGraph cudaStreamEndCapture cudaStreamGetCaptureInfo
        cudaStreamIsCapturing cudaStreamUpdateCaptureDependencies cudaThreadExchangeStreamCaptureMode
        cudaUserObjectCreate cudaUserObjectRelease cudaUserObjectRetain
    """,
    used_by_executor="""
        cuGraphCreate cuGraphAddNode_v2 cuGraphKernelNodeSetAttribute cuGraphInstantiateWithFlags
        cuGraphLaunch cuGraphDestroy cuGraphExecDestroy
    """,
    types="""
        CUgraphDebugDot_flags CUgraphDependencyType CUgraphInstantiate_flags CUuserObject_flags
        CUuserObjectRetain_flags CUstreamUpdateCaptureDependencies_flags
    """,
)
