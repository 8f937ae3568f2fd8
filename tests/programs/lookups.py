"""Asks cuGetProcAddress for every version of every call, and prints the wrong answers as JSON."""

import ctypes
import json

from gpupool.cudaspec import abi

SUCCESS, NOT_FOUND, TOO_OLD = range(3)
LEGACY, PER_THREAD = 1, 2

driver = ctypes.CDLL("libcuda.so.1")


def look_up(call, version, flags):
    function, status = ctypes.c_void_p(), ctypes.c_int()
    result = driver.cuGetProcAddress_v2(
        call.encode(), ctypes.byref(function), version, ctypes.c_uint64(flags), ctypes.byref(status)
    )
    return result, status.value, function.value


def found(symbol):
    return 0, SUCCESS, ctypes.cast(getattr(driver, symbol), ctypes.c_void_p).value


cases = {
    (call, version, PER_THREAD if symbol.endswith(("_ptsz", "_ptds")) else LEGACY): found(symbol)
    for call, symbols in abi.load("driver").versions.items()
    for symbol, version in symbols.items()
    if hasattr(driver, symbol)  # NVIDIA's own library lacks a few, such as cuEventCreateFromEGLSync
}
cases |= {
    ("cuCtxCreate", 12040, 0): found("cuCtxCreate_v3"),
    ("cuCtxCreate", 13000, PER_THREAD): found("cuCtxCreate_v4"),
    ("cuMemcpyHtoD", 12000, 0): found("cuMemcpyHtoD_v2"),
    ("cuMemcpyHtoD", 12000, PER_THREAD): found("cuMemcpyHtoD_v2_ptds"),
    ("cuMemPrefetchAsync", 12010, PER_THREAD): found("cuMemPrefetchAsync_ptsz"),
    ("cuGraphLaunch", 9000, 0): (0, TOO_OLD, None),
    ("cuMemAlloc_v2", 13000, 0): (0, NOT_FOUND, None),
}
print(json.dumps([case for case, expected in cases.items() if look_up(*case) != expected]))
