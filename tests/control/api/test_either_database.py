"""Where PostgreSQL would differ from SQLite. `cluster/test_control_tests_again.py` runs these on it."""

import asyncio
import threading

import pytest
from django.db import connection, connections, transaction

from gpupool.control import leadership
from gpupool.control.database import is_shared
from gpupool.control.failures import Unavailable
from tests.control.api.harness import ok


def test_a_name_that_outgrows_its_column_is_kept_whole(operator):
    added = ok(operator.post("users", username="\N{LATIN SMALL LIGATURE FFI}" * 150))
    assert added["username"] == "ffi" * 150


@pytest.mark.django_db(transaction=True)
@pytest.mark.skipif(not is_shared(), reason="only PostgreSQL has standbys")
def test_a_controller_that_freezes_amid_a_transaction_loses_the_lock(monkeypatch):
    monkeypatch.setattr(leadership, "SILENT_SECONDS", 1)
    leader, standby, woken = leadership.Leadership(), leadership.Leadership(), threading.Event()

    @transaction.atomic
    def freeze():
        woken.wait()
        connection.cursor().execute("SELECT 1")

    async def take_over():
        term = await leader.acquire()
        writing = asyncio.create_task(leader.write(freeze))
        try:
            assert await asyncio.wait_for(standby.acquire(), 30) > term
        finally:
            woken.set()
        with pytest.raises(Unavailable):
            await writing
        for each in (leader, standby):
            await each._in_thread(connections.close_all)

    asyncio.run(take_over())
