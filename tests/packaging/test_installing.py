"""Installs from a git URL, and then, by itself and on glibc 2.28, the wheel that this built."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from gpupool import native
from tests.support.builds import build_static
from tests.support.pool import Home, Pool
from tools.old_glibc import elf_files
from tools.toolchain import ROOT

pytestmark = pytest.mark.timeout(900)
PLATFORM = "manylinux_2_28_x86_64"
STORY = r"node2 \(remote\): step.*Moved from node2:\d to node1:\d.*node1 \(local\): step.*Correct"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("installing")


@pytest.fixture(scope="module")
def uv(folder):
    program = os.environ.get("UV") or shutil.which("uv") or pytest.skip("needs uv")

    def run(*words):
        subprocess.run([program, "-q", "--cache-dir", folder / "cache", *words], cwd=folder, check=True)

    return run


@pytest.fixture(scope="module")
def from_git(folder, uv):
    """Of the files as they are now, committed or not."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    repository = folder / "gpupool.git"
    subprocess.run(["git", "init", "-q", "--bare", repository], check=True)
    git = ["git", f"--git-dir={repository}", f"--work-tree={ROOT}", "-c", "user.name=test"]
    git += ["-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    subprocess.run([*git, "add", "--all"], cwd=ROOT, check=True)
    subprocess.run([*git, "commit", "-q", "--no-verify", "-m", "All"], cwd=ROOT, check=True)
    uv("venv", "--python", sys.executable, "from-git")
    uv("pip", "install", "--python", "from-git", f"git+{repository.as_uri()}")
    return folder / "from-git"


@pytest.fixture(scope="module")
def wheel(folder, from_git):
    (built,) = (folder / "cache").glob("sdists-*/git/**/gpupool-*.whl")
    return Path(shutil.copy(built, folder))


@pytest.fixture(scope="module")
def from_wheel(folder, uv, wheel, old_system):
    """With the extras that are to need no compiler, and only what has wheels for that platform."""
    uv("venv", "--python", old_system.python, "from-wheel")
    platform = ["--python-platform", "x86_64-manylinux_2_28", "--only-binary", ":all:"]
    uv("pip", "install", "--python", "from-wheel", *platform, f"{wheel}[cluster,oidc]")
    return folder / "from-wheel"


@pytest.fixture(scope="module")
def built(from_wheel):
    (built,) = from_wheel.glob("lib/*/site-packages/gpupool/native/built")
    return built


def outside_the_checkout(home):
    home.env.pop("PYTHONPATH", None)
    home.env["PATH"] = home.env["PATH"].replace(f"{Path(sys.executable).parent}:", "")
    return home


def check_the_demo(command, folder):
    with outside_the_checkout(Home(folder / "home")) as home:
        demo = home.spawn([*command, "demo", "--exit", "--cpu", "--port", 0], cwd=folder)
        printed, errors = demo.communicate()
    assert (demo.returncode, errors) == (0, "")
    assert re.search(STORY, printed, re.DOTALL), printed
    return printed


@pytest.fixture(scope="module")
def first_demo(from_git, tmp_path_factory):
    """It leaves its kernels in the CPU devices' cache."""
    return check_the_demo([from_git / "bin/gpupool"], tmp_path_factory.mktemp("demo"))


def test_the_demo_passes_when_installed_from_git(from_git, first_demo):
    assert re.search(rf"-- {from_git}/\S+/heat ", first_demo)


def test_auditwheel_bears_out_the_wheels_tag(wheel):
    assert wheel.name.endswith(f"-py3-none-{PLATFORM}.whl")
    audit = json.loads(subprocess.check_output([sys.executable, "-m", "auditwheel", "show", "--json", wheel]))
    assert audit["external_libs"] == {}
    assert audit["overall_tag"] in [f"manylinux_2_{minor}_x86_64" for minor in range(29)]


def test_the_wheel_holds_the_built_parts_and_the_panel_but_not_their_sources(wheel):
    names = set(ZipFile(wheel).namelist())
    parts = {
        str(file.relative_to(ROOT)) for file in elf_files(native.BUILT) if file.parent != native.CPU_KERNELS
    }
    assert parts | {"gpupool/native/built/shim/libcuda.so", "gpupool/control/static/panel/panel.js"} <= names
    assert any(name.startswith("gpupool/native/built/kernels/") for name in names)
    assert not [name for name in names if name.endswith((".c", ".tsx"))]


def test_every_file_of_the_wheel_loads_on_glibc_2_28(built, old_system):
    assert old_system.complaints_about(built) == {}
    libraries = [file for file in elf_files(built) if ".so" in file.name]
    load = "import ctypes, sys; print(len([ctypes.CDLL(file) for file in sys.argv[1:]]))"
    result = old_system.run(old_system.python, "-c", load, *libraries)
    assert (result.stdout, result.stderr) == (f"{len(libraries)}\n", "")


def test_the_wheel_passes_the_demo_on_glibc_2_28_with_no_compiler(
    from_wheel, first_demo, old_system, tmp_path
):
    """A CPU device that has its kernels already takes the same path as a GPU."""
    ask = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
    assert old_system.run(from_wheel / "bin/python", "-c", ask).stdout == "glibc 2.28\n"
    if old_system.run("cc", "--version").returncode == 0:
        pytest.skip("this machine's compiler runs on glibc 2.28")
    check_the_demo(old_system.command(from_wheel / "bin/gpupool"), tmp_path)


def test_a_static_runtime_and_nvidia_smi_are_served_on_glibc_2_28(from_wheel, old_system, tmp_path):
    """The client is on the old system and the nodes on this one."""
    libraries = [old_system.sysroot / "usr/lib64", old_system.sysroot / "lib64", old_system.folder / "lib"]
    search = [f"-L{folder}" for folder in libraries]
    linking = f"--sysroot={old_system.sysroot},-B{libraries[0]}"
    program = build_static(
        "portable",
        tmp_path / "portable",
        "-Xcompiler",
        linking,
        *search,
        "-Xlinker",
        f"-rpath={libraries[2]}",
    )
    with outside_the_checkout(Pool(tmp_path / "pool")) as pool:
        run = [from_wheel / "bin/gpupool", "run", "--node", "node2", "--"]
        result = old_system.run(*run, program, env=pool.env, cwd=tmp_path)
        listing = old_system.run(*run, "nvidia-smi", "-L", env=pool.env, cwd=tmp_path)
    assert (result.returncode, result.stdout.splitlines()[-1:], result.stderr) == (0, ["ok"], "")
    assert re.fullmatch(r"GPU 0: .*\n", listing.stdout), listing.stderr
