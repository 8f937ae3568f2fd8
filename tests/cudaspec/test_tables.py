import re
import subprocess
import sys

import pytest

from gpupool import native
from gpupool.cudaspec import abi
from gpupool.cudaspec.generate.calls import RowError, describe
from gpupool.cudaspec.rows import Mode, Out, Row
from tools.toolkit import runtime_library


def exports(library):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return set(re.findall(r" T (\S+)", listing))


def test_the_committed_facts_are_those_of_the_pinned_headers():
    subprocess.run([sys.executable, "-m", "tools.read_headers", "--check"], check=True)


def test_the_runtime_shim_has_each_symbol_of_the_real_runtime_with_its_version():
    assert exports(native.RUNTIME_SHIM) == exports(runtime_library())


def test_the_driver_shim_has_each_symbol_of_the_driver():
    assert {name for name in exports(native.DRIVER_SHIM) if name.startswith("cu")} == set(
        abi.load("driver").symbols
    )


@pytest.mark.parametrize("library", [native.DRIVER_SHIM, native.AUDIT_LIBRARY])
def test_the_shim_needs_libc_alone(library):
    needed = re.findall(
        r"NEEDED.*\[(.+?)\.so", subprocess.check_output(["readelf", "-d", library], text=True)
    )
    assert "libc" in needed and set(needed) <= {"libc", "libdl", "libpthread", "ld-linux-x86-64"}


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        (Row("cuCtxGetLimit", Mode.WAITS), "the role of pvalue does not fit"),
        (Row("cuCtxGetLimit", Mode.QUEUED, {"pvalue": Out()}), "must wait"),
        (
            Row("cuCtxGetLimit", Mode.WAITS, {"pvalue": Out(), "limit": Out()}),
            "the role of limit does not fit",
        ),
        (Row("cuCtxGetLimit", Mode.WAITS, {"value": Out()}), "no parameter value"),
        (Row("cuMemFree_v2", Mode.WAITS), "dptr needs a length"),
        (Row("cuCtxSetCurrent", Mode.QUEUED), "ctx hides a pointer"),
        (Row("cuGraphLaunch", Mode.QUEUED), "tools.read_headers"),
    ],
)
def test_a_row_that_would_pack_a_call_wrongly_is_refused(row, complaint):
    with pytest.raises(RowError, match=complaint):
        describe(row, abi.load("driver"))
