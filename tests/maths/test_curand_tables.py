"""cuRAND's constant tables come from the program's own copy of the library."""

import subprocess
import sys

import pytest

from gpupool import native
from tests.sessions.runs import Run
from tests.support.pool import Pool

SONAME = "libcurand.so.10"
OUT_OF_RANGE, INITIALIZATION_FAILED = 104, 203
LIBRARY = """
#define TABLES(bits)                                                                \\
  int curandGetScrambleConstants##bits(const char **table) {                        \\
    return *table = "constants" #bits, 0;                                           \\
  }                                                                                 \\
  int curandGetDirectionVectors##bits(const char **table, int set) {                \\
    return *table = set == 101 ? "vectors" #bits : "", set == 101 ? 0 : 104;        \\
  }
TABLES(32) TABLES(64)
"""
PROGRAM = """
import ctypes, sys
library, table = ctypes.CDLL(sys.argv[1]), ctypes.c_char_p()
for call, kind in zip(sys.argv[2::2], sys.argv[3::2]):
    print(getattr(library, "curandGet" + call)(ctypes.byref(table), int(kind)), (table.value or b"").decode())
"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with Pool(tmp_path_factory.mktemp("pool")) as pool:
        yield pool


def build(source, folder):
    library = folder / SONAME
    command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{library.name}", "-xc", "-", "-o", library]
    subprocess.run(command, input=source, text=True, check=True)
    return library


def test_each_table_and_status_is_the_librarys_own(pool, tmp_path):
    calls = "DirectionVectors32 101 DirectionVectors64 101 ScrambleConstants32 0 ScrambleConstants64 0"
    run = Run(
        pool, sys.executable, "-c", PROGRAM, build(LIBRARY, tmp_path), *calls.split(), "DirectionVectors32", 7
    )
    assert (run.finish(), run.stderr) == (0, "")
    assert run.stdout == f"0 vectors32\n0 vectors64\n0 constants32\n0 constants64\n{OUT_OF_RANGE} \n"


@pytest.mark.parametrize("own", ["one without them", "the stand-in"])
def test_a_program_without_them_is_told_what_it_needs(pool, tmp_path, own):
    library = build("int other;", tmp_path) if own == "one without them" else native.STAND_INS_FOLDER / SONAME
    run = Run(pool, sys.executable, "-c", PROGRAM, library, *("DirectionVectors32", 101) * 2)
    assert (run.finish(), run.stdout) == (0, f"{INITIALIZATION_FAILED} \n" * 2)
    (line,) = run.complaints
    assert "curandGetDirectionVectors32 needs cuRAND on the program's machine too" in line
