"""A report that says nothing new costs no query, and one that does is still acted on."""

import pytest

from gpupool.control import expectations, granting
from gpupool.control.ledger import sessions
from gpupool.control.models import Gpu, Lease
from gpupool.control.presence import OFFLINE_SECONDS
from gpupool.wire.api import SessionEnd
from tests.control.api.harness import GIB, ok


@pytest.fixture
def settled(session, node1, node2):
    """The session, once both nodes have been found to agree with the ledger."""
    node1.report()
    node2.report()
    return session


def test_a_report_that_agrees_costs_no_query(pool, owner, settled, node1, node2, django_assert_num_queries):
    ok(owner.run(node="node1"))
    with django_assert_num_queries(0):
        node2.change_gpu(load_percent=50)
        pool.now += OFFLINE_SECONDS
        node2.report()
    assert owner.gpu_states()["node2:0"] == "shared"


def test_nor_does_the_first_after_a_restart(pool, owner, parked, node1, node2, django_assert_num_queries):
    ok(owner.run(node="node1", memory=GIB))
    pool.agents = {}
    pool.restart()
    with django_assert_num_queries(0):
        node1.report()
        node2.report()
    assert owner.gpu_states() == {"node1:0": "shared", "node2:0": "free"}


def test_what_changed_while_the_server_was_down_is_noticed(pool, owner, settled, node1, node2):
    node1.labels = ["new"]
    node2.leases.clear()
    pool.restart()
    assert ok(owner.get("gpus"))[0]["labels"] == ["new"]
    assert owner.session(settled)["state"] == "lost"


def test_a_node_that_returns_to_its_former_name_has_its_gpus_again(pool, node1):
    for name in ("renamed", "node1"):
        pool.now += OFFLINE_SECONDS
        ok(pool.join(name, node1.key))
    assert not Gpu.objects.get().present
    node1.report()
    assert Gpu.objects.get().present


def test_a_lost_revocation_is_repeated_for_as_long_as_the_lease_is_listed(owner, settled, node2):
    missed = dict(node2.leases)
    owner.end(settled)
    for _ in range(2):
        node2.leases = dict(missed)
        node2.report()
        assert node2.leases == {}


def test_a_lease_that_no_report_ever_lists_is_lost(pool, owner, settled, node1):
    session = ok(owner.run(node="node1"))["id"]
    node1.leases.clear()
    node1.report()
    pool.now += granting.UNLISTED_SECONDS
    node1.report()
    assert owner.session(session)["state"] == "lost"


def test_a_limit_that_the_agent_has_lost_is_sent_again(owner, settled, node2):
    unlimited = dict(node2.leases)
    ok(owner.post(f"sessions/{settled}/resize", memory=GIB))
    node2.leases = unlimited
    node2.report()
    assert [grant.memory for grant in node2.leases.values()] == [GIB]


def test_a_parked_leases_new_size_is_recorded(parked, node2):
    node2.report()
    node2.parked = dict.fromkeys(node2.parked, 2 * GIB)
    node2.report()
    assert Lease.objects.get().parked_bytes == 2 * GIB


def test_leases_that_end_while_they_are_read_are_not_expected(pool, session, node2, monkeypatch):
    missed, query = dict(node2.leases), expectations.query

    async def end_meanwhile(*arguments):
        found = await query(*arguments)
        await pool.controller.books.commit(sessions.record_end, session, SessionEnd("finished"))
        return found

    with monkeypatch.context() as patch:
        patch.setattr(expectations, "query", end_meanwhile)
        node2.report()
    node2.leases = missed
    node2.report()
    assert node2.leases == {}
