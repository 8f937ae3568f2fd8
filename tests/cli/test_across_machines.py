"""A server, a node and a user, each with a GPUPOOL_HOME of its own, set up as docs/nodes.md says."""

import json
import socket
import stat

import pytest

from gpupool import native
from tests.agent.harness import Node, Server
from tests.cli.checks import complaint

PASSWORD = "correct horse battery"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        added = server.gpupool("manage", "adduser", "user1", "--password-stdin", input=PASSWORD)
        assert added.returncode == 0, added.stderr
        yield server


def login(home, url, password=PASSWORD):
    return home.gpupool("login", url, "--username", "user1", "--password-stdin", input=password + "\n")


def test_a_user_signs_in_and_runs_a_program_on_a_node(server, home, tmp_path):
    with Node(tmp_path / "node", server, "far") as node:
        node.join()
        assert login(home, f"127.0.0.1:{server.port}/").stdout == f"Signed in to {server.url} as user1.\n"
        assert stat.S_IMODE((home.home / "login.json").stat().st_mode) == 0o600
        result = home.gpupool("run", "--", native.DEMO_PROGRAM, "--size", 32, "--rounds", 1)
        assert "Correct" in result.stdout, result.stderr
        (session,) = json.loads(home.gpupool("ps", "--all", "--json").stdout)
        assert (session["user"], session["vgpus"]) == (
            "user1",
            [{"node": "far", "gpu": "far:0", "local": False}],
        )


def test_a_failed_login_keeps_the_stored_one(server, home):
    assert "as admin" in home.gpupool("login", server.url, "--token-stdin", input=server.api.token).stdout
    assert "password" in complaint(login(home, server.url, "wrong"))
    assert "token" in complaint(home.gpupool("login", server.url, "--token-stdin", input="wrong"))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "no pool answers" in complaint(login(home, f"127.0.0.1:{deaf.getsockname()[1]}"))
        proxy = f"127.0.0.1:{deaf.getsockname()[1]}"
        result = home.gpupool("login", server.url, "--token-stdin", input="any", env={"GPUPOOL_PROXY": proxy})
        assert f"through the proxy {proxy}" in complaint(result)
        assert f"proxy {proxy} to revoke" in complaint(home.gpupool("logout", env={"GPUPOOL_PROXY": proxy}))
    assert home.api == server.api


def test_a_server_on_a_busy_port(server, home):
    assert "in use" in complaint(home.gpupool("server", "--host", "127.0.0.1", "--port", server.port))
