import re
import subprocess
import sys

import pytest

from gpupool import native
from gpupool.cudaspec.maths import SONAMES
from gpupool.cudaspec.maths.calls import describe, load_abi
from gpupool.cudaspec.maths.rows import ASK, DEVICE, QUERY, RUN, SET, SETS, Row, writes
from gpupool.cudaspec.rows import RowError
from gpupool.wire.libraries import SERVED
from tools.toolkit import CUDA_12, MATHS_HEADERS


@pytest.mark.skipif(
    not all(folder.exists() for folder in (CUDA_12, *MATHS_HEADERS.values())),
    reason="needs headers that tests/run fetches",
)
def test_the_committed_facts_are_those_of_the_pinned_headers():
    subprocess.run([sys.executable, "-m", "tools.read_maths_headers", "--check"], check=True)


def test_nodes_look_for_the_libraries_that_have_stand_ins():
    assert {soname: library.package for soname, library in SONAMES.items()} == SERVED


@pytest.mark.parametrize("soname", SONAMES)
def test_a_stand_in_has_each_symbol_of_its_library_with_its_version(soname):
    listing = subprocess.check_output(
        ["nm", "-D", "--defined-only", native.STAND_INS_FOLDER / soname], text=True
    )
    expected = {f"{name}@@{soname}" for name in load_abi(SONAMES[soname].stem).symbols}
    assert set(re.findall(r" T (\S+)", listing)) == expected


@pytest.mark.parametrize(
    ("name", "row", "complaint"),
    [
        ("cudnnAddTensor", Row("", RUN), "alpha is a pointer, and needs a role"),
        ("cudnnAddTensor", Row("", ASK, others=writes()), "alpha is constant"),
        ("cudnnCTCLoss", Row("", RUN, others=DEVICE), "hostLabels is named as host memory"),
        ("cudnnGetVersion", Row("", SET), "must wait"),
        ("cudnnGetVersion", Row("", ASK, effect=SETS), "no object"),
        ("cudnnSetStream", Row("", QUERY, effect=SETS), "cannot be remembered"),
    ],
)
def test_a_row_that_would_pack_a_call_wrongly_is_refused(name, row, complaint):
    with pytest.raises(RowError, match=complaint):
        describe(name, row, load_abi("cudnn").functions[name])
