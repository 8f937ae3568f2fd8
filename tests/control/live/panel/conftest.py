import pytest

from gpupool.wire.http import ControlPlane
from gpupool.wire.people import IssuedToken, NewToken, NewUser


@pytest.fixture(autouse=True)
def first_arrangement(request):
    """The tests of a file share a server, where each would find the windows of the one before."""
    if "server" in request.fixturenames:
        request.getfixturevalue("server").api.put("me/layout", {"layout": None}, dict)


@pytest.fixture
def new_user():
    def add(server, name, role="user", **more):
        """The API as that user, and a link that signs them in."""
        server.api.tell("users", NewUser(name, role, **more))
        api = ControlPlane(
            server.url, server.api.post("tokens/add", NewToken("test", user=name), IssuedToken).token
        )
        return api, api.post("sign-in-links", None, dict)["link"]

    return add
