import pytest

from gpupool.control import accounts
from gpupool.control.database import is_shared
from gpupool.control.models import KeptValue, Node, NodeToken
from gpupool.control.people import node_tokens
from tests.control.api.harness import JOIN_TOKEN, new_key, ok, refused


def states(operator):
    return [(token["name"], token["state"], token["nodes"]) for token in ok(operator.get("node-tokens"))]


def revoke(operator, name):
    token = next(token for token in ok(operator.get("node-tokens")) if token["name"] == name)
    return ok(operator.post(f"node-tokens/{token['id']}/revoke"))


@pytest.fixture
def rack(pool, operator, node1, node2):
    """The secret of a token with which node2 has joined."""
    secret = ok(operator.post("node-tokens", name="rack"))["token"]
    ok(pool.join("node2", node2.key, secret))
    return secret


def test_a_node_token_is_listed_with_its_nodes_and_stored_hashed(operator, rack):
    assert states(operator) == [("join-token", "active", ["node1"]), ("rack", "active", ["node2"])]
    kept = f"{list(NodeToken.objects.values())}{ok(operator.get('node-tokens'))}"
    assert rack not in kept and JOIN_TOKEN not in kept


def test_revoking_cuts_a_node_off_at_once_and_stops_no_program(pool, operator, owner, session, node2, rack):
    leases = dict(node2.leases)
    assert revoke(operator, "rack")["nodes"] == ["node2"]
    for event in (lambda: None, node2.report, pool.tick, pool.restart):
        event()
        assert owner.gpu_states() == {"node1:0": "free", "node2:0": "offline"}
    assert "revoked" in refused(pool.join("node2", node2.key, rack), 401)
    assert "revoked" in refused(pool.join("node3", new_key(), rack), 401)
    assert [lease["node"] for lease in ok(owner.run(policy="remote_only"))["leases"]] == ["node1"]
    assert (node2.leases, owner.session(session)["state"]) == (leases, "running")

    ok(pool.join("node2", node2.key, ok(operator.post("node-tokens", name="rack"))["token"]))
    node2.report()
    assert (owner.gpu_states()["node2:0"], node2.leases) == ("shared", leases)


def test_a_token_that_is_revoked_while_a_join_waits(pool, rack, monkeypatch):
    accepted = node_tokens.accepted

    def accept_and_then_revoke(secret):
        token = accepted(secret)
        node_tokens.revoke(token.id)
        return token

    monkeypatch.setattr(node_tokens, "accepted", accept_and_then_revoke)
    assert "revoked" in refused(pool.join("node3", new_key(), rack), 401)
    assert not Node.objects.filter(name="node3").exists()


def test_revoking_the_join_token_of_the_settings(pool, operator, node1, node2, rack):
    assert "GPUPOOL_JOIN_TOKEN" in refused(operator.post("join-token/replace"), 409)
    revoke(operator, "join-token")
    assert operator.gpu_states() == {"node1:0": "offline", "node2:0": "free"}
    assert "revoked" in refused(pool.join("node1", node1.key), 401)


def test_a_node_from_before_node_tokens_belongs_to_the_join_token(pool, operator, node1):
    Node.objects.update(token=None)
    NodeToken.objects.all().delete()
    pool.restart()
    assert operator.gpu_states() == {"node1:0": "free"}
    assert revoke(operator, "join-token")["nodes"] == ["node1"]
    assert operator.gpu_states() == {"node1:0": "offline"}


def test_replacing_and_revoking_the_join_token_of_the_file(pool, operator, node1, settings, tmp_path):
    settings.JOIN_TOKEN = None
    if is_shared():
        KeptValue.objects.create(name="join-token", text=JOIN_TOKEN)
    else:
        (tmp_path / "join-token").write_text(JOIN_TOKEN)
    second = ok(operator.post("join-token/replace"))
    assert accounts.join_token() == second["token"]
    assert states(operator) == [("join-token", "replaced", ["node1"]), ("join-token", "active", [])]
    assert operator.gpu_states() == {"node1:0": "free"}
    refused(pool.join("node2", new_key()), 401)
    ok(pool.join("node2", new_key(), second["token"]))

    assert ok(operator.post(f"node-tokens/{second['id']}/revoke"))["nodes"] == ["node2"]
    refused(pool.join("node3", new_key(), second["token"]), 401)
    ok(pool.join("node3", new_key(), accounts.join_token()))


def test_bad_requests(operator, rack):
    for name, status in (("rack", 409), ("join-token", 409), ("", 400)):
        assert "name" in refused(operator.post("node-tokens", name=name), status)
    assert "no node token 99" in refused(operator.post("node-tokens/99/revoke"), 404)
