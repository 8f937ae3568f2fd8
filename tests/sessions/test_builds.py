"""However a program was built, its calls reach the shim."""

import shutil
import subprocess
import sys
from functools import cache

import pytest

from tests.sessions.runs import Run
from tests.support.builds import (
    LIBRARY,
    build_portable,
    build_static,
    build_with_cuda_12,
    strip_beyond_recognition,
)
from tests.support.cases import in_rotation, repeat
from tools.toolkit import runtime_library

BUILDS = ["static", "static-rdc-no-pie-per-thread", "shared-per-thread", "static-12", "shared-12-per-thread"]
LOADER = "/lib64/ld-linux-x86-64.so.2"


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("builds")


@pytest.fixture(scope="session")
def portable(folder):
    return cache(lambda build: build_portable(build, folder))


@pytest.fixture(scope="session")
def plugin(folder):
    return build_static("plugin", folder / "libplugin.so", *LIBRARY)


@pytest.fixture(scope="session")
def host(plugin, folder):
    return build_static("plugin_host", folder / "host", "-Xlinker", plugin)


def compare(pool, device, way, *command):
    run = Run(pool, *command, node="node1" if way == "local" else "node2").at_checkpoint()
    for to in ["local", "node3"] if way == "moved" else []:
        run.move(to)
    run.finish_well()
    if device == "gpu":
        natively = subprocess.run(command, capture_output=True, text=True, input="", timeout=120)
        assert (run.stdout, run.stderr) == (natively.stdout, natively.stderr)


@pytest.mark.parametrize(("build", "way"), in_rotation(BUILDS, ["local", "moved", "remote"]))
def test_a_build_gives_its_native_results(pool, device, portable, build, way):
    compare(pool, device, way, portable(build))


def test_a_script_may_set_the_library_path_and_run_the_loader_by_hand(pool, portable):
    Run(
        pool, "env", f"LD_LIBRARY_PATH={runtime_library().parent}", LOADER, portable("static"), node="node1"
    ).finish_well()


@pytest.mark.parametrize("way", [repeat("local"), repeat("remote"), "moved"])
def test_libraries_with_static_runtimes_are_linked_loaded_and_unloaded(
    pool, device, plugin, host, folder, way
):
    compare(pool, device, way, host, *(shutil.copy(plugin, folder / f"copy{number}.so") for number in (1, 2)))


def test_python_loads_the_static_runtimes_of_two_versions(pool, plugin, folder):
    script = "import ctypes, sys; print([ctypes.CDLL(path).plugin_add(5) for path in sys.argv[1:]])"
    run = Run(pool, sys.executable, "-c", script, plugin, build_with_cuda_12("plugin-12.so", folder), plugin)
    assert (run.finish(), run.stdout, run.complaints) == (0, "[105, 105, 110]\n", [])


def test_a_newer_runtimes_entry_point_is_refused_by_name(pool, portable, tmp_path):
    renaming = "--redefine-sym=cudaChooseDevice=cudaFromTheFuture"
    subprocess.run(["objcopy", renaming, portable("static"), tmp_path / "newer"], check=True)
    run = Run(pool, tmp_path / "newer")
    assert run.finish() == 1
    assert run.complaints[0].startswith("gpupool: cudaFromTheFuture is not served")
    assert "gave 801" in run.stderr


@pytest.mark.parametrize("build", ["static", "static-12"])
def test_a_stripped_runtime_of_a_known_release_is_served(pool, device, portable, build, tmp_path):
    subprocess.run(["strip", portable(build), "-o", tmp_path / "bare"], check=True)
    compare(pool, device, "moved", tmp_path / "bare")


def test_any_other_stripped_runtime_is_named_with_the_ways_out(pool, portable, tmp_path):
    run = Run(pool, strip_beyond_recognition(portable("static"), tmp_path / "bare"))
    assert (run.finish(), run.stdout) == (1, "")
    (line,) = run.complaints
    assert line.startswith("gpupool: bare needs") and "do not strip it" in line and "-cudart shared" in line


def test_nccl_is_refused_by_name(pool, plugin, tmp_path):
    library = shutil.copy(plugin, tmp_path / "libnccl.so.2")
    run = Run(pool, sys.executable, "-c", f"import ctypes; ctypes.CDLL('{library}')")
    assert run.finish() == 1
    assert run.complaints[0].startswith("gpupool: NCCL is not served. Use the gloo backend, or ")


def test_a_process_without_cuda_loads_no_shim_and_hears_nothing(pool):
    run = Run(pool, "cat", "/proc/self/maps")
    assert (run.finish(), run.stderr) == (0, "")
    assert "libgpupool_audit" in run.stdout and "libcuda" not in run.stdout


def test_a_library_with_much_static_thread_storage_still_loads(pool, tmp_path):
    source = (
        '__thread char room[4000] __attribute__((tls_model("initial-exec"))); char *at() { return room; }'
    )
    library = tmp_path / "roomy.so"
    subprocess.run(["cc", "-xc", "-shared", "-fPIC", "-", "-o", library], input=source, text=True, check=True)
    run = Run(pool, "env", f"LD_PRELOAD={library}", "true")
    assert (run.finish(), run.stderr) == (0, "")
