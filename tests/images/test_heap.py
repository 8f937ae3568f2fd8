from pathlib import Path

import pytest

from gpupool.images.variables import module_state
from tools.toolkit import nvcc


@pytest.mark.parametrize(
    "flags", ["-ptx", "-cubin", "-cubin -arch=sm_90", "-cubin -arch=sm_90 -rdc=true", "-cubin -arch=sm_120"]
)
def test_the_kernels_that_can_reach_malloc_are_named(tmp_path, flags):
    nvcc(Path(__file__).with_name("heap.cu"), *flags.split(), "-o", tmp_path / "image")
    users = module_state((tmp_path / "image").read_bytes()).heap_users
    assert sorted(users) == ["direct", "indirect", "nested"]
