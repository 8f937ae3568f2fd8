import itertools
from contextlib import ExitStack, closing

import pytest

from tests.control.live.harness import ScriptedAgent, Server, end_all_sessions
from tests.support.browser import browser, page  # noqa: F401

_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def _shared_server(tmp_path_factory):
    with closing(Server(tmp_path_factory.mktemp("server"))) as server:
        yield server
        assert server.stop() == (0, "", "")


@pytest.fixture
def server(_shared_server):
    """Shared between tests, which therefore name the nodes that they want."""
    yield _shared_server
    end_all_sessions(_shared_server)


@pytest.fixture
def own_server(tmp_path):
    with closing(Server(tmp_path)) as server:
        yield server


@pytest.fixture
def new_agent():
    with ExitStack() as agents:

        def start(server=None, **card):
            agent = agents.enter_context(closing(ScriptedAgent(f"node{next(_numbers)}", **card)))
            if server:
                agent.come_online(server)
            return agent

        yield start
