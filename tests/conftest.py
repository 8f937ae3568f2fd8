import os
import signal

import pytest

from gpupool_agent.nvml import has_gpu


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


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """One for all of a run's workers, whose own folders lie side by side."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session", autouse=True)
def _shared_kernel_cache(run_folder):
    """Spares each pool's CPU devices compiling the same kernels again."""
    os.environ["GPUPOOL_CPU_CACHE"] = str(run_folder / "cpu-kernels")
    yield
    del os.environ["GPUPOOL_CPU_CACHE"]


@pytest.fixture
def holds(pool, tmp_path, monkeypatch):
    """A file in this folder holds the moves of the pool's sessions at the point of its name."""
    monkeypatch.setitem(pool.env, "GPUPOOL_TEST_HOLDS", str(tmp_path))
    return tmp_path
