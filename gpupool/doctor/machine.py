"""Whether this machine can run programs under the shim."""

import os
import platform
import resource
import subprocess
import sys
from collections.abc import Iterator

from gpupool import native
from gpupool.client.agents import find_own_agent
from gpupool.client.program import shim_environment
from gpupool.doctor.findings import Finding, note, ok, problem
from gpupool.home import agent_sockets
from gpupool.sizes import format_size

REINSTALL = "Install gpupool again, on this machine; in a checkout, run `python -m tools.build_native`."
PARTS = (
    native.DRIVER_SHIM,
    native.RUNTIME_SHIM,
    native.NVML_SHIM,
    native.AUDIT_LIBRARY,
    native.RING_LIBRARY,
    native.SMI,
)
# One vGPU's window, and the arena of pinned memory.
RESERVED_ADDRESSES = 3 << 40
FEWEST_DESCRIPTORS = 256
# Asks for each library in a folder that does not exist, so that only the audit library can have found it.
LOAD_TEST = """
import ctypes, sys
driver, *others = [ctypes.CDLL(f"/nonexistent/{name}") for name in sys.argv[1:]]
driver.gpupool_tracks_writes.restype = ctypes.c_bool
print(driver.gpupool_tracks_writes())
"""


def check_machine() -> Iterator[Finding]:
    yield from _check_shim()
    yield from _check_limits()
    yield _check_agent()
    if (value := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        text = f"CUDA_VISIBLE_DEVICES is {value!r}. In a session it chooses among the vGPUs, numbered from 0."
        yield note("environment", text, "Unset it if it was meant for this machine's own GPUs.")


def _check_shim() -> Iterator[Finding]:
    if missing := [part.name for part in PARTS if not part.exists()]:
        yield problem("shim", f"{native.BUILT} lacks some of its parts:", REINSTALL, missing)
        return
    libraries = [part.name for part in (native.DRIVER_SHIM, native.RUNTIME_SHIM, native.NVML_SHIM)]
    command = [sys.executable, "-I", "-S", "-c", LOAD_TEST, *libraries]
    environment = shim_environment({})
    test = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
    if test.returncode:
        reason = (test.stderr.splitlines() or [f"exit status {test.returncode}"])[-1]
        yield problem("shim", f"the shim does not load ({reason}).", REINSTALL)
        return
    yield ok("shim", "the shim is built, and loads in place of CUDA.")
    if test.stdout.strip() == "True":
        yield ok("write_tracking", "the kernel tracks writes to managed memory.")
    else:
        yield note(
            "write_tracking",
            f"the kernel ({platform.release()}) does not track writes here, so managed memory is compared "
            "whole at each launch: right, but slow if there is much of it.",
            "Use Linux 6.7 or later, and let containers call userfaultfd.",
        )


def _limit(kind: int) -> float:
    soft = resource.getrlimit(kind)[0]
    return float("inf") if soft == resource.RLIM_INFINITY else soft


def _check_limits() -> Iterator[Finding]:
    addresses, file_size = _limit(resource.RLIMIT_AS), _limit(resource.RLIMIT_FSIZE)
    descriptors = _limit(resource.RLIMIT_NOFILE)
    findings = []
    if addresses <= RESERVED_ADDRESSES:
        text = (
            f"a process may have {format_size(int(addresses))} of addresses, and the shim reserves "
            f"{format_size(RESERVED_ADDRESSES)} for one vGPU, without using that memory."
        )
        findings.append(problem("limits", text, "Lift the limit with `ulimit -v unlimited`."))
    if file_size < float("inf"):
        text = f"files are limited to {format_size(int(file_size))}, and so are rings and pinned memory."
        findings.append(problem("limits", text, "Lift the limit with `ulimit -f unlimited`."))
    if descriptors < FEWEST_DESCRIPTORS:
        text = (
            f"a process may open {descriptors} files, and a session needs several for each process and vGPU."
        )
        findings.append(problem("limits", text, "Raise the limit with `ulimit -n 1024`."))
    yield from findings or [
        ok("limits", "the limits on addresses, file size and open files are high enough.")
    ]


def _check_agent() -> Finding:
    if agent := find_own_agent():
        return ok("agent", f"this machine is the node {agent[1].node}.")
    places = " or ".join(map(str, agent_sockets()))
    return note(
        "agent",
        f"no agent answers at {places}, so every GPU is remote.",
        "If this machine has GPUs, start `gpupool-agent` on it.",
    )
