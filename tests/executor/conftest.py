import pytest

from tests.agent.harness import Node, Server


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    homes = tmp_path_factory.mktemp("homes")
    with Server(homes / "server") as server, Node(homes / "node", server, "node1") as node:
        yield node.join()
