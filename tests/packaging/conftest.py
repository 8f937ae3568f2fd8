import pytest

from tests.packaging.old_system import OldSystem


@pytest.fixture(scope="session")
def old_system():
    return OldSystem()
