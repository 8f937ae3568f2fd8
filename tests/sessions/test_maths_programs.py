"""C programs on NVIDIA's maths libraries, locally, remotely and moved. A native run is the judge."""

import fcntl
import re
import subprocess
from functools import cache
from pathlib import Path

import pytest

from tests.programs.against_native import check_against_native
from tests.programs.interpreters import PYTHONS
from tests.support.folders import shared_folder
from tools.toolkit import build_program, toolkit_root

pytestmark = [pytest.mark.gpu, pytest.mark.parametrize("device", ["gpu"], indirect=True)]

PROGRAMS = Path(__file__).parent.parent / "programs" / "maths"


@cache
def roots():
    """The toolkit, then the folders of NVIDIA's wheels."""
    ask = "import sysconfig; print(sysconfig.get_path('purelib'))"
    packages = [Path(subprocess.check_output([python, "-c", ask], text=True).strip()) for python in PYTHONS]
    return [toolkit_root(), *(each / "nvidia" / wheel for each in packages for wheel in ("cu13", "cudnn"))]


def flags_for(library):
    for root in roots():
        files = sorted(root.glob(f"lib*/lib{library}.so.[0-9]*"))
        if files and (root / "include" / f"{library.replace('cusolver', 'cusolverDn')}.h").exists():
            # The wheels' copies of the runtime's headers must not hide the compiler's own. The older kind
            # of search path also serves what the library opens for itself.
            linker = f"-Xlinker={files[0]},--disable-new-dtags,-rpath,{files[0].parent}"
            return f"-Xcompiler=-idirafter,{root / 'include'},-Wno-deprecated-declarations", linker
    pytest.skip(f"needs {library} and its headers, in the toolkit or in GPUPOOL_TEST_PYTHON's wheels")


def built(name, folder):
    source, program = PROGRAMS / f"{name}.cu", folder / f"maths-{name}"
    flags = flags_for(re.search(r"^// Library: (\w+)", source.read_text(), re.MULTILINE)[1])
    with program.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return program if program.exists() else build_program(source, program, *flags)


@pytest.mark.parametrize("name", sorted(source.stem for source in PROGRAMS.glob("*.cu")))
@pytest.mark.parametrize("way", ["local", "remote", "moved"])
def test_a_program_gives_its_native_results(pool, tmp_path_factory, name, way):
    program = built(name, shared_folder(tmp_path_factory))
    check_against_native(pool, tmp_path_factory, program.name, lambda: [program], way)
