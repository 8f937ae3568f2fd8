import pytest

from gpupool.wire.nodes import MAX_LIBRARY_SETS, MAX_PATH, Library, LibrarySetReport
from tests.control.api.harness import ok, refused

CUBLAS = Library("cublas", "13.1.0")
SOUND = LibrarySetReport("/opt/cuda/lib64", [CUBLAS], "cuda")
SHOWN = {
    "node": "node1",
    "name": "cuda",
    "path": "/opt/cuda/lib64",
    "libraries": [{"name": "cublas", "version": "13.1.0"}],
}


@pytest.fixture(autouse=True)
def _one_set(node1, node2):
    node1.library_sets = [SOUND]
    node1.report()


def test_every_user_sees_the_sets(owner, operator, stranger):
    assert ok(owner.get("libraries")) == ok(operator.get("libraries")) == [SHOWN]
    refused(stranger.get("libraries"), 401)


def test_a_node_that_is_offline_has_none(pool, owner):
    pool.now += 6
    assert ok(owner.get("libraries")) == []


@pytest.mark.parametrize(
    "sets",
    [
        [SOUND] * (MAX_LIBRARY_SETS + 1),
        [LibrarySetReport("/a", [CUBLAS] * 100)],
        [LibrarySetReport("/a\x1b[2J", [CUBLAS])],
        [LibrarySetReport("/" * (MAX_PATH + 1), [CUBLAS])],
        [LibrarySetReport("/a", [CUBLAS], "a\nb")],
        [LibrarySetReport("/a", [Library("nccl", "2.28.9")])],
        [LibrarySetReport("/a", [Library("cublas", "13")])],
    ],
)
def test_a_flawed_report_is_ignored(owner, node1, sets):
    node1.library_sets = sets
    node1.report()
    assert ok(owner.get("libraries")) == [SHOWN]


def test_a_session_goes_to_the_node_that_has_its_libraries(owner, node1, node2):
    for libraries, node in ((SHOWN["libraries"], "node1"), ([], "node2")):
        assert ok(owner.run(policy="remote_only", libraries=libraries))["leases"][0]["node"] == node
    refused(owner.run(libraries=SHOWN["libraries"] * 1000), 400)
