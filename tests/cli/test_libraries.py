"""`gpupool libraries`, with a package index that is a folder of tiny wheels."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gpupool.client.libraries import installed_beside
from gpupool.wire.nodes import Library
from tests.cli.checks import complaint
from tests.support.library_sets import install, publish, site_packages, toolkit
from tests.support.pool import wait_until

ATTACHED = """
import ctypes
driver = ctypes.CDLL("libcuda.so.1")
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
input()
"""


@pytest.fixture(params=["uv", "pip"])
def index(request, tmp_path):
    """The environment in which `add` finds that installer alone."""
    folder, commands = tmp_path / "index", tmp_path / "commands"
    for version in ("13.0.2.14", "13.1.0.3", "13.2.1.1", "14.0.0.1"):
        publish(folder, f"nvidia_cublas-{version}", "cu13", "libcublas.so.13", "libcublasLt.so.13")
    publish(folder, "nvidia_cudnn_cu13-9.19.0.56", "cudnn", "libcudnn.so.9")
    publish(folder, "nvidia_cuda_nvrtc-13.0.88", "cu13", "libnvrtc.so.13")
    publish(folder, "nvidia_curand-10.4.0.35", "cu13", "README")
    if not (installer := shutil.which(request.param)):
        pytest.skip(f"needs {request.param}")
    _script(commands / request.param, f'PATH="{os.environ["PATH"]}" exec "{installer}" "$@"')
    (settings := tmp_path / "uv.toml").write_text(f'no-index = true\nfind-links = ["{folder}"]\n')
    return {
        "PATH": str(commands),
        "UV_CONFIG_FILE": str(settings),
        "UV_OFFLINE": "1",
        "PIP_FIND_LINKS": str(folder),
        "PIP_NO_INDEX": "1",
    }


def _script(path, line):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def stored(home):
    return sorted(path.name for path in home.home.glob("libraries/*"))


def test_wheels_are_fetched_with_their_companions_into_one_set(home, index):
    done = home.gpupool("libraries", "add", "cublas==13.1.0", "cudnn==9.19.0", env=index, umask=0o077)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.endswith(": cublas 13.1.0, cudnn 9.19.0.\n")
    assert stored(home) == ["cublas-13.1.0_cudnn-9.19.0"]
    compiler = home.home / "libraries/cublas-13.1.0_cudnn-9.19.0/nvidia/cu13/lib/libnvrtc.so.13"
    assert all(path.stat().st_mode & 0o004 for path in (compiler, *compiler.parents[:5]))

    for item in ("cublas", "cublas==13"):
        assert home.gpupool("libraries", "add", item, env=index).returncode == 0
    assert home.gpupool("libraries", "remove", "cublas-13.1.0_cudnn-9.19.0").returncode == 0
    assert stored(home) == ["cublas-13.2.1"]


def test_a_failed_fetch_leaves_nothing(home, index, tmp_path):
    folder = toolkit(tmp_path / "cuda", "libcufft.so.12.0.0.61")
    line = complaint(home.gpupool("libraries", "add", folder, "cudnn", "cublas==13.9.9", env=index))
    assert "cannot fetch cudnn cublas==13.9.9" in line
    assert "nvidia-cublas" in line
    assert "hold no curand" in complaint(home.gpupool("libraries", "add", "curand", env=index))
    assert stored(home) == []


def test_an_interrupted_fetch_leaves_nothing(home, tmp_path):
    _script(tmp_path / "commands/uv", f'echo > "$TMPDIR/begun"; exec {shutil.which("sleep")} 100')
    adding = home.start(
        "libraries", "add", "cublas", env={"PATH": f"{tmp_path / 'commands'}:{home.env['PATH']}"}
    )
    wait_until(lambda: list(home.home.glob("libraries/*/begun")), "the fetch to begin")
    adding.send_signal(signal.SIGTERM)
    assert (adding.wait(), adding.stderr.read()) == (1, "gpupool: cancelled.\n")
    assert stored(home) == []


def test_a_folder_is_linked_and_outlives_its_link(home, tmp_path):
    first, second = tmp_path / "one/.venv", tmp_path / "two/.venv"
    for environment in (first, second):
        folder = install(site_packages(environment), "nvidia_cufft-12.0.0.61", "cu13", "libcufft.so.12")
    assert home.gpupool("libraries", "add", first, second, first, folder).returncode == 0
    assert stored(home) == ["lib", "venv", "venv-2"]
    assert (home.home / "libraries/venv-2").readlink() == second
    assert home.gpupool("libraries", "remove", "venv-2").returncode == 0
    assert stored(home) == ["lib", "venv"]
    assert (folder / "libcufft.so.12").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["add", "nccl==2.28.9"], "not a library that gpupool serves"),
        (["add", "cublas==latest"], "not a version"),
        (["add", "cudnn==8.9.7"], "a version of cudnn 9"),
        (["add", "cublas==13.0.2", "cublas==13.1.0"], "one after the other"),
        (["add", "absent"], "neither a folder nor a library"),
        (["add", "."], "no served library of known version"),
        (["remove", ".."], "no library set named '..'"),
    ],
)
def test_bad_input_gets_one_line(home, tmp_path, arguments, words):
    (tmp_path / "libcublas.so.13").touch()
    assert words in complaint(home.gpupool("libraries", *arguments, cwd=tmp_path, env={"PATH": ""}))
    assert stored(home) == []


def test_all_nodes_of_a_pool_offer_an_added_set_to_their_running_executors(pool, tmp_path):
    def listed():
        return [held for held in json.loads(pool.gpupool("libraries", "--json").stdout) if held["name"]]

    folder = toolkit(tmp_path / "cuda/lib64", "libcublas.so.13.77.0.3", "libcublasLt.so.13.77.0.3")
    program = pool.start("run", "--", sys.executable, "-c", ATTACHED, stderr=subprocess.STDOUT)
    (executor,) = wait_until(pool.executors, "the executor")
    entry = Path(executor.environ()["GPUPOOL_LIBRARY_CATALOGUE"], "libcublas.so.13/13.77.0")

    assert pool.gpupool("libraries", "add", tmp_path / "cuda").returncode == 0
    wait_until(entry.exists, "the catalogue", timeout=10)
    assert entry.read_text() == f"{folder}/libcublasLt.so.13\n{folder}/libcublas.so.13\n"
    held = {"name": "cuda", "path": str(folder), "libraries": [{"name": "cublas", "version": "13.77.0"}]}
    wait_until(lambda: listed() == [{"node": node, **held} for node in ("node1", "node2")], "the reports")
    rows = [line.split() for line in pool.gpupool("libraries").stdout.splitlines()]
    assert ["node2", "cuda", str(folder), "cublas", "13.77.0"] in rows

    assert pool.gpupool("libraries", "remove", "cuda").returncode == 0
    wait_until(lambda: not entry.exists() and not listed(), "the set to go", timeout=10)
    program.communicate("\n")


def test_an_environments_command_is_known_to_have_its_wheels(tmp_path):
    install(
        tmp_path / "lib/python3.12/site-packages", "nvidia_cudnn_cu13-9.19.0.56", "cudnn", "libcudnn.so.9"
    )
    assert installed_beside(str(tmp_path / "bin/python")) == [Library("cudnn", "9.19.0")]
    assert installed_beside(str(tmp_path / "program")) == []
