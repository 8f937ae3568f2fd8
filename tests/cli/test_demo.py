"""The demo, and the example that it runs."""

import re
import subprocess
import sys

import pytest

from tools.compile_ptx import ROOT, compile_ptx
from tools.toolkit import toolkit_root


@pytest.mark.parametrize("device", [["--cpu"], pytest.param([], marks=pytest.mark.gpu)], ids=["cpu", "gpu"])
def test_the_demo_moves_its_simulation_home_and_checks_it(home, device):
    of_another_pool = {
        "RCUDA_DEVICE_COUNT": "1",
        "RCUDA_DEVICE_0": "elsewhere:0",
        "GPUPOOL_PROXY": "not a proxy",
        "GPUPOOL_DATA_INTERFACE": "absent0",
        "GPUPOOL_BORROW": "1",
        "GPUPOOL_ALLOCATION": "0123abcd",
        "GPUPOOL_AGENT_SOCKET": str(home.home / "another.sock"),
    }
    result = home.gpupool("demo", "--exit", "--port", 0, *device, env=of_another_pool)
    assert (result.returncode, result.stderr) == (0, "")
    story = r"node2 \(remote\): step.*Moved from node2:\d to node1:\d.*node1 \(local\): step.*Correct"
    assert re.search(story, result.stdout, re.DOTALL), result.stdout
    assert ("CPU device" in result.stdout) == bool(device)
    assert "GPUPOOL_AGENT_SOCKET names another agent" in result.stdout
    assert not home.processes()


def test_the_committed_ptx_is_current():
    subprocess.run([sys.executable, "-m", "tools.compile_ptx", "--check"], cwd=ROOT, check=True)


def test_ptx_does_not_depend_on_where_the_source_lies(tmp_path):
    source = """
        static __device__ __noinline__ int twice(int x) { return 2 * x; }
        namespace { __device__ __noinline__ int thrice(int x) { return 3 * x; } }
        extern "C" __global__ void kernel(int *x) { *x = twice(*x) + thrice(*x); }
    """
    copies = [tmp_path / folder / "kernel.cu" for folder in ("here", "there")]
    for copy in copies:
        copy.parent.mkdir()
        copy.write_text(source)
    here, there = map(compile_ptx, copies)
    assert here == there


def test_stale_ptx_is_noticed(tmp_path):
    (tmp_path / "kernel.cu").write_text("__global__ void kernel() {}")
    (tmp_path / "kernel.ptx").write_text(".version 1.0\n")
    command = [sys.executable, "-m", "tools.compile_ptx", "--check", tmp_path / "kernel.cu"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 1
    assert "kernel.ptx" in result.stderr


def test_the_example_builds_with_nvidias_own_header(tmp_path):
    flags = ["-Wall", "-Wextra", "-Werror", f"-I{toolkit_root() / 'include'}"]
    subprocess.run(
        ["cc", *flags, "-c", "examples/heat/heat.c", "-o", tmp_path / "heat.o"], cwd=ROOT, check=True
    )
    assert b".entry diffuse" in (tmp_path / "heat.o").read_bytes()
