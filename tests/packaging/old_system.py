"""Rocky 8's glibc and a Python for it, from conda-forge, put in place of this machine's for one command."""

import fcntl
import shutil
import subprocess
from pathlib import Path

import pytest

from gpupool import native
from tools.old_glibc import elf_files
from tools.toolchain import ROOT

# In a mount namespace of the command's own. Without its cache, the loader looks only in /lib64.
_SWAP = 'mount --bind /dev/null /etc/ld.so.cache && mount --bind "$0" /lib64 && exec "$@"'
_UNSHARE = ["unshare", "--map-root-user", "--mount"]


def from_conda_forge(name: str, *packages: str) -> Path:
    folder = ROOT / "build" / name
    folder.parent.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # against the tests' other workers
        if not (folder / "whole").exists():
            if not shutil.which("micromamba"):
                pytest.skip(f"needs micromamba, to fetch {' and '.join(packages)}")
            options = ["-q", "-y", "-p", folder, "--no-pyc", "--override-channels", "-c", "conda-forge"]
            subprocess.run(["micromamba", "create", *options, *packages], check=True)
            (folder / "whole").touch()
    return folder


class OldSystem:
    def __init__(self) -> None:
        if subprocess.run([*_UNSHARE, "mount", "--bind", "/lib64", "/lib64"]).returncode:
            pytest.skip("needs a mount namespace")
        self.folder = from_conda_forge("glibc228", "sysroot_linux-64=2.28", "python=3.11", "libstdcxx")
        self.sysroot = self.folder / "x86_64-conda-linux-gnu" / "sysroot"
        self.python = self.folder / "bin" / "python"

    def command(self, *words: object) -> list[str]:
        return list(map(str, [*_UNSHARE, "sh", "-c", _SWAP, self.sysroot / "lib64", *words]))

    def run(self, *words: object, **options: object) -> subprocess.CompletedProcess[str]:
        return subprocess.run(self.command(*words), capture_output=True, text=True, **options)

    def complaints_about(self, built: Path) -> dict[str, str]:
        """What the old loader says as it binds every symbol of each file in a folder of built parts."""
        files = elf_files(built)
        assert {native.EXECUTOR.name, native.DRIVER_SHIM.name} < {file.name for file in files}
        # As `ldd -r` does. A program such as Python would bring libraries of its own, which could hide a gap.
        tracing = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_WARN": "1", "LD_BIND_NOW": "1"}
        loader = [self.sysroot / "lib64/ld-2.28.so", "--inhibit-cache", "--library-path"]
        loader += [f"{built / 'shim'}:{self.sysroot / 'lib64'}"]
        complaints = {}
        for file in files:
            trace = subprocess.run([*loader, file], env=tracing, capture_output=True, text=True)
            if trace.returncode or trace.stderr or "not found" in trace.stdout:
                complaints[file.name] = trace.stdout + trace.stderr
        return complaints
