"""Makes PostgreSQL keep the promises of SQLite on which the rest of the server relies."""

import json
import select
from typing import Any

from django.db.backends.postgresql import base, operations
from psycopg import Connection
from psycopg.types.string import StrDumperUnknown

from gpupool.control.postgresql.locks import WRITING
from gpupool.control.store_settings import LOCK_SECONDS

APPLICATION = "gpupool"

# Each end notices within 10 s that the other's machine has gone, and the URL may say otherwise.
_USUAL_OPTIONS = {
    "application_name": APPLICATION,
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 1,
    "keepalives_count": 5,
    "tcp_user_timeout": 10_000,
}
_SESSION = (
    f"SET lock_timeout = '{LOCK_SECONDS}s'; SET idle_in_transaction_session_timeout = '60s'; "
    "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 5; "
    "SET tcp_user_timeout = '10s'"
)


class _TextDumper(StrDumperUnknown):
    """PostgreSQL's text cannot hold a NUL, and users' text may."""

    def dump(self, obj: str) -> Any:
        return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))


class _Operations(operations.DatabaseOperations):
    def adapt_json_value(self, value: object, encoder: object) -> str:
        return json.dumps(value)


class DatabaseWrapper(base.DatabaseWrapper):
    ops_class = _Operations
    # No query looks into JSON, and jsonb would reorder its keys, respell its numbers and refuse a NUL.
    # SQLite holds no text to its column's length, so a pool that comes from there may have longer ones.
    data_types = base.DatabaseWrapper.data_types | {"JSONField": "text", "CharField": "varchar"}

    def get_connection_params(self) -> dict[str, Any]:
        return _USUAL_OPTIONS | super().get_connection_params()

    def get_new_connection(self, conn_params: dict[str, Any]) -> Connection[Any]:
        connection: Connection[Any] = super().get_new_connection(conn_params)
        connection.adapters.register_dumper(str, _TextDumper)
        connection.execute(_SESSION)
        connection.commit()
        return connection

    def _set_autocommit(self, autocommit: bool) -> None:
        """Transactions take turns, so what one has read still holds when it writes."""
        super()._set_autocommit(autocommit)  # type: ignore[misc]
        if not autocommit:
            try:
                with self.wrap_database_errors:
                    self.connection.execute(f"SELECT pg_advisory_xact_lock({WRITING})")
            except Exception:
                self.close()
                raise

    def close_if_hung_up(self) -> None:
        """Between queries, a server speaks only to say goodbye."""
        if self.connection is None:
            return
        if not self.connection.closed:
            waiting = select.poll()
            waiting.register(self.connection, select.POLLIN)
            if not waiting.poll(0):
                return
        self.close()
