import pytest
from django.contrib.auth.models import User

from gpupool.control import accounts, lifespan
from gpupool.control.database import is_shared
from gpupool.control.models import Rule, Viewer
from gpupool.control.remote import calls
from tests.control.api.harness import JOIN_TOKEN, PASSWORD, Caller, Pool, ok


@pytest.fixture(autouse=True)
def pool(db, settings, monkeypatch, tmp_path):
    monkeypatch.setenv("GPUPOOL_HOME", str(tmp_path))
    settings.JOIN_TOKEN = JOIN_TOKEN
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    # A migration makes it, but a test that empties the database may have come since.
    Rule.objects.get_or_create(name="go-home", defaults={"position": 1, "definition": {"kind": "go_home"}})
    pool = Pool()
    lifespan.install(pool.controller)
    if is_shared():  # as from a web worker, so that all arguments and results have to travel
        monkeypatch.setattr(calls, "_carrier", lambda name, packed: calls.FUNCTIONS[name].answer(packed))
    yield pool
    lifespan.install(None)


@pytest.fixture
def node1(pool):
    return pool.add_node("node1")


@pytest.fixture
def node2(pool):
    return pool.add_node("node2")


def _signed_in(name, **fields):
    return Caller(accounts.new_token(User.objects.create_user(name, password=PASSWORD, **fields)))


@pytest.fixture
def owner():
    return _signed_in("owner")


@pytest.fixture
def operator():
    return _signed_in("operator", is_staff=True)


@pytest.fixture
def other():
    return _signed_in("other")


@pytest.fixture
def viewer():
    caller = _signed_in("viewer")
    Viewer.objects.create(user=User.objects.get(username="viewer"))
    return caller


@pytest.fixture
def stranger():
    return Caller("not-a-token")


@pytest.fixture
def session(owner, node1, node2):
    """The owner's, started from node1 and running on node2."""
    return ok(owner.run(node="node2"))["id"]


@pytest.fixture
def pending_move(owner, session):
    return ok(owner.post(f"sessions/{session}/moves", to="local"))["id"]


@pytest.fixture
def running_move(owner, session, pending_move):
    ok(owner.post(f"sessions/{session}/orders"))
    return pending_move


@pytest.fixture
def parked(session, node2):
    """The session, once node2 has parked it with 1 GiB."""
    node2.park()
    return session
