"""NVML (libnvidia-ml), which shim/nvml answers from the wrapper. Every other call is "not supported"."""

SERVED_BY_TOPIC = {
    "Start and versions": """
        nvmlInit nvmlInit_v2 nvmlInitWithFlags nvmlShutdown nvmlErrorString nvmlSystemGetDriverVersion
        nvmlSystemGetNVMLVersion nvmlSystemGetCudaDriverVersion nvmlSystemGetCudaDriverVersion_v2
    """,
    "Identity": """
        nvmlDeviceGetCount nvmlDeviceGetCount_v2 nvmlDeviceGetHandleByIndex nvmlDeviceGetHandleByIndex_v2
        nvmlDeviceGetHandleByUUID nvmlDeviceGetHandleByUUIDV nvmlDeviceGetHandleBySerial
        nvmlDeviceGetHandleByPciBusId nvmlDeviceGetHandleByPciBusId_v2 nvmlDeviceGetIndex nvmlDeviceGetName
        nvmlDeviceGetUUID nvmlDeviceGetSerial nvmlDeviceGetVbiosVersion nvmlDeviceGetBrand
        nvmlDeviceGetArchitecture nvmlDeviceGetCudaComputeCapability nvmlDeviceGetNumGpuCores
        nvmlDeviceGetPciInfo nvmlDeviceGetPciInfo_v2 nvmlDeviceGetPciInfo_v3 nvmlDeviceIsMigDeviceHandle
        nvmlDeviceGetMaxMigDeviceCount
    """,
    "Memory and processes": """
        nvmlDeviceGetMemoryInfo nvmlDeviceGetMemoryInfo_v2 nvmlDeviceGetMemoryBusWidth
        nvmlSystemGetProcessName
        nvmlDeviceGetComputeRunningProcesses nvmlDeviceGetComputeRunningProcesses_v2
        nvmlDeviceGetComputeRunningProcesses_v3 nvmlDeviceGetGraphicsRunningProcesses
        nvmlDeviceGetGraphicsRunningProcesses_v2 nvmlDeviceGetGraphicsRunningProcesses_v3
        nvmlDeviceGetMPSComputeRunningProcesses nvmlDeviceGetMPSComputeRunningProcesses_v2
        nvmlDeviceGetMPSComputeRunningProcesses_v3
    """,
    "Load, heat, power and clocks": """
        nvmlDeviceGetUtilizationRates nvmlDeviceGetEncoderUtilization nvmlDeviceGetDecoderUtilization
        nvmlDeviceGetTemperature nvmlDeviceGetTemperatureV nvmlDeviceGetTemperatureThreshold
        nvmlDeviceGetFanSpeed nvmlDeviceGetPowerUsage nvmlDeviceGetTotalEnergyConsumption
        nvmlDeviceGetPowerManagementLimit nvmlDeviceGetEnforcedPowerLimit
        nvmlDeviceGetPowerManagementDefaultLimit nvmlDeviceGetPowerManagementLimitConstraints
        nvmlDeviceGetPerformanceState nvmlDeviceGetPowerState nvmlDeviceGetClockInfo nvmlDeviceGetMaxClockInfo
        nvmlDeviceGetCurrentClocksEventReasons nvmlDeviceGetCurrentClocksThrottleReasons
    """,
    "Modes and the PCIe link": """
        nvmlDeviceGetComputeMode nvmlDeviceGetPersistenceMode nvmlDeviceGetDisplayActive
        nvmlDeviceGetDisplayMode nvmlDeviceGetEccMode nvmlDeviceGetTotalEccErrors
        nvmlDeviceGetCurrPcieLinkGeneration nvmlDeviceGetMaxPcieLinkGeneration nvmlDeviceGetCurrPcieLinkWidth
        nvmlDeviceGetMaxPcieLinkWidth
    """,
}
SERVED = [name for names in SERVED_BY_TOPIC.values() for name in names.split()]
EXTRA_TYPES = ["nvmlUUIDType_t"]
# What NVIDIA's own nvidia-smi asks for. No header declares it.
PRIVATE_SYMBOLS = ["nvmlInternalGetExportTable"]
