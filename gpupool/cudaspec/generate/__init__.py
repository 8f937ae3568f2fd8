"""Writes the C that follows from the tables. Nothing that it writes is committed."""

from pathlib import Path

from gpupool.cudaspec import abi, driver, internal, served
from gpupool.cudaspec.generate import (
    declarations,
    exports,
    forwarders,
    handlers,
    maths,
    nvml,
    runtime_12,
    senders,
    static_runtime,
    twins,
)
from gpupool.cudaspec.generate.calls import describe


def generate(folder: Path) -> None:
    driver_abi, runtime_abi = abi.load("driver"), abi.load("runtime")
    forwarded = [describe(row, driver_abi) for row in driver.FORWARDED]
    calls = forwarded + [describe(row, driver_abi) for row in internal.ROWS]
    forwarded_names = [row.name for row in driver.FORWARDED]
    driver_served, runtime_served = served.driver_symbols(), served.runtime_symbols(13)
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
        **nvml.files(),
        **maths.files(),
        "driver_twins.c": twins.source("cuda_abi.h", driver_served, driver_abi.functions, exported=True),
        "runtime_exports.c": exports.unserved(runtime_abi, runtime_served),
        "runtime_twins.c": twins.source("cudart_abi.h", runtime_served, runtime_abi.functions, exported=True),
        **static_runtime.files(),
        **runtime_12.files(),
    }
    for name, text in files.items():
        (folder / name).write_text(f"// Generated from gpupool/cudaspec.\n{text}")
