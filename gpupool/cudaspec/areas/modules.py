"""Modules and libraries, with their kernels and variables, and linking."""

from gpupool.cudaspec.rows import QUEUED, WAITS, Area, Creates, Destroys, InBytes, Out, Row, Sets, Text, own

AREA = Area(
    "Modules and linking",
    forwarded=[Row("cuModuleUnload", WAITS, {"hmod": Destroys()}, wrapped=True)],
    own=[
        own(
            "gpLoadModule",
            WAITS,
            "CUmodule *module, const void *image, size_t size",
            module=Creates(),
            image=InBytes("size"),
        ),
        own(
            "gpFindKernel",
            WAITS,
            "CUfunction *function, CUmodule module, const char *name, KernelFacts *facts",
            function=Creates(parent="module"),
            name=Text(),
            facts=Out(),
        ),
        own(
            "gpFindVariable",
            WAITS,
            "GpVariable *variable, CUmodule module, const char *name, size_t *size",
            variable=Creates(parent="module"),
            name=Text(),
            size=Out(),
        ),
        own("gpForgetVariable", QUEUED, "GpVariable variable", variable=Destroys()),
        own("gpLocateVariable", WAITS, "GpVariable variable, CUdeviceptr *address", address=Out()),
        # Replayed by a move, which it stops if the variable lies elsewhere at the destination.
        own("gpHoldVariable", WAITS, "GpVariable variable, CUdeviceptr address", Sets("variable")),
    ],
    driver="""
        cuModuleLoad cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary
        cuModuleGetFunction cuModuleGetGlobal_v2
    """,
    compiler="""
        __cudaRegisterFatBinary __cudaRegisterFatBinaryEnd __cudaUnregisterFatBinary
        __cudaRegisterFunction __cudaRegisterVar __cudaRegisterManagedVar __cudaInitModule
    """,
    used_by_executor="""
        cuModuleLoadData cuModuleGetFunction cuModuleGetGlobal_v2
    """,
)
