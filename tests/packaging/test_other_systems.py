"""Each command, and the build, with Python made to look as it does elsewhere."""

import subprocess
import sys
import tomllib

import pytest

from tools.toolchain import ROOT

SUPPORTED = (
    "Only Linux on x86-64 with glibc 2.28 or later is supported, such as Rocky 8, Debian 10 or Ubuntu 20.04."
)
SYSTEMS = {
    "macOS": "sys.platform = 'darwin'",
    "Windows": "sys.platform = 'win32'; del os.uname, os.confstr; sys.modules['fcntl'] = None",
    "Linux on aarch64": "os.uname = lambda: os.uname_result(['Linux', '', '', '', 'aarch64'])",
    "a 32-bit Python": "sys.maxsize = 2**31 - 1",
    "Linux with another C library, such as musl": "real = os.confstr; os.confstr = lambda name: real(-1)",
    "Linux with glibc 2.17": "os.confstr = lambda name: 'glibc 2.17'",
    "Linux with glibc 2.9": "os.confstr = lambda name: 'glibc 2.9'",
}
COMMANDS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]


def python(code, *arguments):
    command = [sys.executable, "-c", f"import os, sys; {code}", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def start(command):
    module, function = COMMANDS[command].split(":")
    return f"from {module} import {function}; {function}()"


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_says_what_is_supported(command, system):
    result = python(f"{SYSTEMS[system]}; {start(command)}", "--help")
    assert (result.returncode, result.stdout) == (125 if command == "mrcudaexec" else 1, "")
    assert result.stderr == f"gpupool: this is {system}. {SUPPORTED}\n"


def test_run_keeps_small_exit_statuses_for_the_program():
    assert python(f"{SYSTEMS['macOS']}; {start('gpupool')}", "run", "true").returncode == 125


@pytest.mark.parametrize("version", ["2.28", "2.100", "2.41.9000", "2.31-0ubuntu9", "3.0"])
def test_a_later_glibc_is_supported(version):
    check = "from gpupool.supported_systems import exit_unless_supported; exit_unless_supported()"
    result = python(f"os.confstr = lambda name: 'glibc {version}'; {check}")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("step", ["get_requires_for_build_wheel()", "build_wheel(sys.argv[1])"])
def test_the_build_says_what_is_supported(step, tmp_path):
    result = python(f"from hatchling import build; {SYSTEMS['Linux on aarch64']}; build.{step}", tmp_path)
    assert (result.returncode, result.stderr) == (1, f"gpupool: this is Linux on aarch64. {SUPPORTED}\n")
    assert not list(tmp_path.iterdir())
