"""What lets a build on a new glibc load on 2.28, and builds on other systems' tools."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from tests.packaging.old_system import from_conda_forge
from tools import old_glibc
from tools.build_native import FLAGS
from tools.toolchain import ROOT, run_compiler

PRINTED = """\
constructed 1
pairs: aa ab; ba bb;
sizes 5 5, link 1, missing 1
condition: gave up after the deadline
join: gave up after the deadline
lock: gave up after the deadline
destructed
"""


@pytest.fixture(scope="module")
def additions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("additions")
    flags = [*FLAGS, "-include", str(old_glibc.write_header(folder))]
    libraries = [old_glibc.write_archive(folder, flags)]
    libraries += old_glibc.link_flags([old_glibc.THREADS, old_glibc.LOADER])
    run_compiler(*flags, Path(__file__).with_name("additions.c"), *libraries, "-o", folder / "a")
    (folder / "file").write_text("12345")
    (folder / "link").symlink_to("file")
    return [folder / "a", folder / "link"]


def test_the_additions_work_on_this_glibc(additions):
    assert subprocess.check_output(additions, text=True) == f"glibc {platform.libc_ver()[1]}\n{PRINTED}"


def test_the_additions_work_on_glibc_2_28(additions, old_system):
    result = old_system.run(*additions)
    assert (result.stdout, result.stderr) == (f"glibc 2.28\n{PRINTED}", "")


@pytest.mark.skipif(os.confstr("CS_GNU_LIBC_VERSION") < "glibc 2.30", reason="needs a later glibc")
def test_a_build_that_needs_a_later_glibc_is_not_called_manylinux(tmp_path, capsys):
    (tmp_path / "new.c").write_text("int gettid(void); int id(void) { return gettid(); }")
    run_compiler("-shared", "-fPIC", tmp_path / "new.c", "-o", tmp_path / "new.so")
    assert old_glibc.platform_tag(tmp_path) == "linux_x86_64"
    assert "GLIBC_2.30" in capsys.readouterr().err


@pytest.mark.exhaustive
@pytest.mark.timeout(900)
@pytest.mark.parametrize(("gcc", "glibc"), [("8", "2.28"), ("14", "2.39")])
def test_other_systems_tools_build_for_glibc_2_28(gcc, glibc, old_system, tmp_path):
    tools = from_conda_forge(f"gcc{gcc}", f"gcc_impl_linux-64={gcc}", f"sysroot_linux-64={glibc}")
    environment = os.environ | {"CC": str(tools / "bin" / "x86_64-conda-linux-gnu-gcc")}
    subprocess.run(
        [sys.executable, "-m", "tools.build_native", "--into", tmp_path],
        cwd=ROOT,
        env=environment,
        check=True,
    )
    assert old_glibc.platform_tag(tmp_path) == "manylinux_2_28_x86_64"
    assert old_system.complaints_about(tmp_path) == {}
