import pytest

from tests.support.pool import Home, Pool


@pytest.fixture
def home(tmp_path):
    """A GPUPOOL_HOME with nothing in it."""
    with Home(tmp_path / "home") as home:
        yield home


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with Pool(tmp_path_factory.mktemp("pool")) as pool:
        yield pool
