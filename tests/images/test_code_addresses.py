from itertools import cycle
from pathlib import Path

import pytest

from gpupool.images.variables import module_state
from tests.support.cases import combinations
from tools.toolkit import nvcc

ARCHITECTURES = ["sm_75", "sm_90", "sm_120"]
USES = ["DIRECT", "TABLE", "STORED", "VIRTUAL"]
USUAL = [
    *zip(USES, cycle(["-rdc=false"]), cycle(ARCHITECTURES)),
    *zip(USES, cycle(["-rdc=true"]), cycle(ARCHITECTURES)),
    *(("STORED", "-rdc=true", architecture) for architecture in ARCHITECTURES),
]


@pytest.mark.parametrize(
    ("use", "linking", "architecture"),
    combinations(USES, ["-rdc=false", "-rdc=true"], ARCHITECTURES, usual=USUAL),
)
def test_only_separately_linked_code_has_absolute_function_pointers(tmp_path, architecture, linking, use):
    cubin = tmp_path / "calls.cubin"
    nvcc(
        Path(__file__).with_name("calls.cu"),
        "-cubin",
        f"-arch={architecture}",
        linking,
        f"-D{use}",
        "-o",
        cubin,
    )
    state, absolute = module_state(cubin.read_bytes()), linking == "-rdc=true"
    assert state.uses_code_addresses == (absolute and use in ("TABLE", "STORED"))
    assert state.hides_code_addresses == (absolute and use == "STORED")
    assert sorted(state.code_pointers) == (
        [("table", 0), ("table", 8)] if absolute and use == "TABLE" else []
    )
