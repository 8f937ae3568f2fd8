"""pynvml, nvitop and `nvidia-smi` inside a session."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from gpupool import native
from tests.sessions.runs import Run

MIB = 1 << 20
# Evaluates each line of its input, and prints the value.
CONSOLE = """
import ctypes, json, os, subprocess, sys, warnings
warnings.simplefilter("ignore")
from pynvml import *

def status(call, *arguments):
    try:
        call(*arguments)
    except NVMLError as error:
        return error.value
    return 0

def card(index):
    return nvmlDeviceGetHandleByIndex(index)

def memory(index):
    parts = nvmlDeviceGetMemoryInfo(card(index), nvmlMemory_v2)
    return parts.total, parts.used, parts.free

def processes(index):
    return [(each.pid, each.usedGpuMemory) for each in nvmlDeviceGetComputeRunningProcesses(card(index))]

def allocate(index, size):
    "Returns CUDA's total and free memory afterwards."
    cuda = ctypes.CDLL("libcuda.so.1")
    context, address, free, total = (ctypes.pointer(ctypes.c_uint64()) for _ in range(4))
    assert not cuda.cuInit(0) and not cuda.cuDevicePrimaryCtxRetain(context, index)
    assert not cuda.cuCtxSetCurrent(context.contents)
    assert not cuda.cuMemAlloc_v2(address, ctypes.c_size_t(size))
    assert not cuda.cuMemGetInfo_v2(free, total)
    return total[0], free[0]

def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return done.returncode, done.stdout, done.stderr

nvmlInit()
for line in sys.stdin:
    print(json.dumps(eval(line)), flush=True)
"""


class Console(Run):
    def __init__(self, pool, *settings, **placement):
        super().__init__(pool, "env", *settings, sys.executable, "-c", CONSOLE, **placement)

    def __call__(self, expression):
        print(expression, file=self.wrapper.stdin, flush=True)
        line = self.wrapper.stdout.readline()
        assert line, self.stderr
        return json.loads(line)

    def run(self, *command):
        return tuple(self(f"run(*{command!r})"))

    def smi(self, arguments=""):
        status, output, errors = self.run("nvidia-smi", *arguments.split())
        assert (status, errors) == (0, ""), output
        return output


def uuid_of(pool, gpu_id):
    (uuid,) = (gpu["uuid"] for gpu in pool.gpus() if gpu["id"] == gpu_id)
    return f"GPU{uuid[3:]}"


def test_outside_a_session_there_is_no_driver():
    done = subprocess.run([native.SMI, "-L"], capture_output=True, text=True, env={})
    assert (done.returncode, done.stdout) == (9, "")
    assert "not part of a running session" in done.stderr


def test_nvml_shows_the_limit_and_the_sessions_own_use_and_follows_a_move(pool):
    neighbour = Console(pool)
    neighbour(f"allocate(0, {32 * MIB})")
    console = Console(pool, options=["--memory", "256M"])
    assert console("nvmlDeviceGetCount(), nvmlDeviceGetUUID(card(0))") == [1, uuid_of(pool, "node2:0")]
    assert console("memory(0), processes(0)") == [[256 * MIB, 0, 256 * MIB], []]
    assert len(pool.executors()) == 1  # the neighbour's

    total, free = console(f"allocate(0, {64 * MIB})")
    assert total == 256 * MIB and free <= 192 * MIB
    in_use = [[total, total - free, free], [[console("os.getpid()"), total - free]]]
    assert console("memory(0), processes(0)") == in_use
    console.move("local")
    assert console("nvmlDeviceGetUUID(card(0))") == uuid_of(pool, "node1:0")
    assert console("memory(0), processes(0)") == in_use

    assert console("status(nvmlDeviceGetNvLinkState, card(0), 0)") == 3
    assert console.stderr == ""
    assert console("[status(nvmlDeviceSetPowerManagementLimit, card(0), 1) for _ in 'ab']") == [3, 3]
    (complaint,) = console.complaints
    assert "nvmlDeviceSetPowerManagementLimit is not served" in complaint


def test_a_session_sees_all_its_vgpus_whatever_cuda_is_told(pool, device):
    if device == "gpu":
        pytest.skip("the nodes of one machine list the same card")
    console = Console(pool, "CUDA_VISIBLE_DEVICES=1", node=None, options=["--gpus", "2"])
    assert console("nvmlDeviceGetCount()") == 2
    first, second = (uuid_of(pool, vgpu["gpu"]) for vgpu in console.session["vgpus"])
    (other,) = {uuid_of(pool, gpu["id"]) for gpu in pool.gpus()} - {first, second}
    assert console(f"nvmlDeviceGetIndex(nvmlDeviceGetHandleByUUID({second!r}))") == 1
    assert console(f"status(nvmlDeviceGetHandleByUUID, {other!r})") == 6
    assert console("status(nvmlDeviceGetPowerUsage, card(0))") == 3
    assert console.smi("-L").splitlines() == [
        f"GPU 0: gpupool CPU device (UUID: {first})",
        f"GPU 1: gpupool CPU device (UUID: {second})",
    ]
    for chosen in ("-i 1", f"--id={second}"):
        query = "--query-gpu=index,count,power.draw,mig.mode.current --format=csv,noheader"
        assert console.smi(f"{chosen} {query}") == "1, 2, [N/A], [N/A]\n"


def test_nvidia_smi_and_nvitop_show_the_session(pool):
    console = Console(pool, options=["--memory", "256M"])
    assert "No running processes found" in console.smi()
    total, free = console(f"allocate(0, {64 * MIB})")
    pid, used = console("os.getpid()"), (total - free) // MIB

    query = "--query-gpu=index,memory.total,memory.used --format=csv"
    assert console.smi(query) == f"index, memory.total [MiB], memory.used [MiB]\n0, 256 MiB, {used} MiB\n"
    assert console.smi(f"{query},noheader,nounits") == f"0, 256, {used}\n"
    assert console.smi("--query-compute-apps=pid,name,used_memory --format=csv") == (
        f"pid, process_name, used_gpu_memory [MiB]\n{pid}, {sys.executable}, {used} MiB\n"
    )
    fields = console.smi("--help-query-gpu").split()
    assert len(console.smi(f"--query-gpu={','.join(fields)} --format=csv,noheader").split(", ")) == len(
        fields
    )
    table = console.smi()
    assert {len(line) for line in table.splitlines()[1:] if line.strip()} == {91}
    assert re.search(rf" {used}MiB / +256MiB ", table) and re.search(rf" {pid} +C .* {used}MiB ", table)
    looped = console.run("sh", "-c", f"nvidia-smi {query} -lms 10 | head -n 4")[1]
    assert looped.splitlines()[1:] == [f"0, 256 MiB, {used} MiB"] * 3

    status, screen, errors = console.run(str(Path(sys.executable).with_name("nvitop")), "--once")
    assert (status, errors) == (0, "")
    assert re.search(rf"{used}(\.0+)?MiB / 256(\.0)?MiB", screen) and f" {pid} " in screen, screen


def test_nvidia_smi_says_what_is_wrong_or_lacking(pool):
    console = Console(pool)
    assert console.run("nvidia-smi", "-i", "9") == (6, "No devices were found\n", "")
    assert console.run("nvidia-smi", "--query-gpu=odd", "--format=csv") == (
        2,
        'Field "odd" is not a valid field to query.\n\n',
        "",
    )
    status, output, errors = console.run("nvidia-smi", "topo", "-m")
    assert (status, output) == (2, "") and "lacks 'topo'" in errors


def test_a_gpupool_command_inside_a_session_leaves_the_shim_behind(pool):
    inner = [sys.executable, "-m", "gpupool", "run", "--memory", "128M", "--"]
    show = "nvidia-smi --query-gpu=memory.total --format=csv,noheader; echo $LD_AUDIT"
    run = Run(pool, *inner, "sh", "-c", show, options=["--memory", "256M"])
    assert run.finish() == 0, run.stderr
    assert run.stdout.splitlines() == ["128 MiB", str(native.AUDIT_LIBRARY)]


@pytest.mark.gpu
def test_nvidia_smi_prints_what_nvidias_does(pool, device):
    if device == "cpu":
        pytest.skip("needs NVIDIA's command to compare with")
    steady = (
        "index,count,gpu_name,uuid,serial,driver_version,vbios_version,compute_cap,pci.bus_id,pci.domain,pci.bus,"
        "pci.device,pci.device_id,pci.sub_device_id,pcie.link.gen.max,pcie.link.width.max,persistence_mode,"
        "compute_mode,memory.total,memory.reserved,fan.speed,power.limit,power.min_limit,power.max_limit,"
        "clocks.max.gr,clocks.max.sm,clocks.max.mem,ecc.mode.current"
    )
    console, pooled, natively = Console(pool), {}, {}
    for arguments in ("-L", "--version", "-i 9", f"--query-gpu={steady} --format=csv", "--query-gpu=odd"):
        command = ["nvidia-smi", *arguments.split()]
        done = subprocess.run(command, capture_output=True, text=True)
        pooled[arguments], natively[arguments] = (
            console.run(*command),
            (done.returncode, done.stdout, done.stderr),
        )
    assert pooled == natively
    assert console("nvmlDeviceGetTemperature(card(0), 0)") > 0
    assert console("nvmlDeviceGetPowerUsage(card(0))") > 0
    assert console("nvmlDeviceGetClockInfo(card(0), 1)") > 0
