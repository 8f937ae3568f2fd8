"""Writes the C that follows from the tables. Nothing that it writes is committed."""

from pathlib import Path

from gpupool.cudaspec import abi, driver, internal, runtime
from gpupool.cudaspec.generate import declarations, exports, forwarders, handlers, nvml, senders
from gpupool.cudaspec.generate.calls import describe


def generate(folder: Path) -> None:
    driver_abi, runtime_abi = abi.load("driver"), abi.load("runtime")
    forwarded = [describe(row, driver_abi) for row in driver.FORWARDED]
    calls = forwarded + [describe(row, driver_abi) for row in internal.ROWS]
    forwarded_names = [row.name for row in driver.FORWARDED]
    driver_served = {*forwarded_names, *driver.IN_SHIM}
    files = {
        "cuda_abi.h": declarations.header(driver_abi, "CUresult"),
        "cudart_abi.h": declarations.header(runtime_abi, "cudaError_t"),
        "senders.h": senders.header(calls),
        "senders.c": senders.source(calls),
        "forwarders.h": forwarders.header(forwarded),
        "forwarders.c": forwarders.source(forwarded),
        "handlers.h": handlers.header(calls, sorted({*forwarded_names, *driver.USED_BY_EXECUTOR})),
        "handlers.c": handlers.source(calls),
        "driver_exports.c": exports.unserved(driver_abi, driver_served) + exports.lookup_table(driver_abi),
        "runtime_exports.c": exports.unserved(runtime_abi, {*runtime.IN_SHIM, *runtime.COMPILER_CALLS}),
        **nvml.files(),
    }
    for name, text in files.items():
        (folder / name).write_text(f"// Generated from gpupool/cudaspec.\n{text}")
