import os
import signal

import pytest

from gpupool_agent.nvml import has_gpu
from tests.support.folders import shared_folder


def pytest_configure():
    # A run in the background or under nohup would pass ignored signals on to the programs under test.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


def pytest_collection_modifyitems(config, items):
    # Not in `addopts`, where any other -m would replace it.
    if "exhaustive" not in config.option.markexpr:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("exhaustive")])
        items[:] = [item for item in items if not item.get_closest_marker("exhaustive")]
    if not has_gpu():
        for item in items:
            if item.get_closest_marker("gpu"):
                item.add_marker(pytest.mark.skip(reason="needs an NVIDIA GPU"))


@pytest.fixture(scope="session", autouse=True)
def _shared_kernel_cache(tmp_path_factory):
    """Spares each pool's CPU devices compiling the same kernels again."""
    os.environ["GPUPOOL_CPU_CACHE"] = str(shared_folder(tmp_path_factory) / "cpu-kernels")
    yield
    del os.environ["GPUPOOL_CPU_CACHE"]


@pytest.fixture
def holds(pool, tmp_path, monkeypatch):
    """A file in this folder holds the moves of the pool's sessions at the point of its name."""
    monkeypatch.setitem(pool.env, "GPUPOOL_TEST_HOLDS", str(tmp_path))
    return tmp_path
