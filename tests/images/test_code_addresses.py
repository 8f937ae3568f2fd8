from pathlib import Path

import pytest

from gpupool.images.variables import module_state
from tools.toolkit import nvcc


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90", "sm_120"])
@pytest.mark.parametrize("linking", ["-rdc=false", "-rdc=true"])
@pytest.mark.parametrize("use", ["DIRECT", "TABLE", "STORED", "VIRTUAL"])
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
