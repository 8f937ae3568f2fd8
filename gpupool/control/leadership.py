"""PostgreSQL's lock that makes one controller the pool's, while any others stand by.

The ledger is written on the very connection that holds the lock, so one that has lost it can change nothing.
"""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from django.db import Error, connection

from gpupool.control.database import one_line
from gpupool.control.failures import Unavailable
from gpupool.control.postgresql.locks import CONTROLLING

log = logging.getLogger(__name__)

T = TypeVar("T")

ASK_SECONDS = 0.5
# PostgreSQL hangs up on a controller that has said nothing for so long, which frees the lock.
SILENT_SECONDS = 10


class Leadership:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "ledger")
        self._holder: Any = None

    async def acquire(self) -> int:
        """Waits for the lock. Returns a number that is larger than that of any earlier controller."""
        complaint = ""
        while True:
            try:
                if term := await self._in_thread(self._try_to_lock):
                    return term
                why = "another controller holds the lock"
            except Error as error:
                why = f"PostgreSQL cannot be reached ({one_line(error)})"
            if why != complaint:
                log.warning("standing by: %s", complaint := why)
            await asyncio.sleep(ASK_SECONDS)

    async def keep(self) -> None:
        """Returns once the lock is lost."""
        try:
            while True:
                await self.write(lambda: _ask("SELECT 1"))
                await asyncio.sleep(ASK_SECONDS)
        except Unavailable:
            log.warning("this controller has lost its connection to PostgreSQL, and so the lock")

    async def write(self, work: Callable[[], T]) -> T:
        return await self._in_thread(lambda: self._while_held(work))

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    def _try_to_lock(self) -> int | None:
        try:
            if not _ask(f"SELECT pg_try_advisory_lock({CONTROLLING})"):
                return None
            for limit in ("idle_session_timeout", "idle_in_transaction_session_timeout"):
                _ask(f"SELECT set_config('{limit}', '{SILENT_SECONDS}s', false)")
            self._holder = connection.connection
            return int(_ask("SELECT txid_current()"))
        except Error:
            connection.close()
            raise

    def _while_held(self, work: Callable[[], T]) -> T:
        if self._is_held():
            try:
                return work()
            except Error:
                if self._is_held():
                    raise
        raise Unavailable

    def _is_held(self) -> bool:
        return connection.connection is self._holder and not connection.connection.closed


def _ask(question: str) -> Any:
    with connection.cursor() as cursor:
        cursor.execute(question)
        return cursor.fetchone()[0]
