"""Restores a backup. Until all of it has been read and stored, the pool that was there stays as it is."""

import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import msgspec
from django.apps import apps
from django.core.exceptions import ValidationError
from django.core.management.color import no_style
from django.db import DatabaseError, DataError, IntegrityError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import DateTimeField, Model

from gpupool.control import kept_values, state_files
from gpupool.control.backup.contents import FORMAT, MANIFEST, Manifest, Table, entry_of, models_after, unknown
from gpupool.control.database import is_shared, one_line
from gpupool.control.startup import prepare_database, setting_up
from gpupool.errors import PoolError

_ROWS_IN_A_QUERY = 500
_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, ValidationError)


class _Versioned(msgspec.Struct):
    format: int


def restore_backup(path: Path, may_replace: bool) -> Manifest:
    try:
        with ZipFile(path) as archive:
            manifest = _manifest(archive)
            new_database = _new_postgresql if is_shared() else _new_sqlite
            with state_files.sole_server(), setting_up(), new_database(may_replace, manifest.kept_values):
                _load(archive, manifest)
    except _DAMAGE as error:
        raise PoolError(f"{path} is not a whole backup ({error}). Nothing was changed.") from None
    prepare_database()
    return manifest


def _manifest(archive: ZipFile) -> Manifest:
    text = archive.read(MANIFEST)
    if msgspec.json.decode(text, type=_Versioned).format == FORMAT:
        manifest = msgspec.json.decode(text, type=Manifest)
        if not unknown(manifest.migrations, MigrationLoader(None)):
            return manifest
    raise PoolError(f"a later gpupool has made {archive.filename}. Upgrade this one, and try again.")


def _require_permission(may_replace: bool) -> None:
    if not may_replace:
        raise PoolError("there is a pool here already. Back it up, and give --replace to overwrite it.")


@contextmanager
def _new_sqlite(may_replace: bool, values: dict[str, str]) -> Iterator[None]:
    """Its tables cannot be altered in a transaction, so the new database is made beside the old."""
    database = state_files.database()
    if database.stat().st_size:
        _require_permission(may_replace)
        # Moves the old one's log into its file, if it can be read at all.
        with suppress(DatabaseError):
            connection.ensure_connection()
        connection.close()
    with tempfile.TemporaryDirectory(dir=database.parent) as folder:
        (draft := Path(folder, database.name)).touch(mode=0o600)
        connection.settings_dict["NAME"] = draft
        try:
            yield
        finally:
            connection.close()
            connection.settings_dict["NAME"] = database
        for suffix in ("-wal", "-shm"):
            Path(f"{database}{suffix}").unlink(missing_ok=True)
        draft.replace(database)
    _keep(values)


@contextmanager
def _new_postgresql(may_replace: bool, values: dict[str, str]) -> Iterator[None]:
    own = ("django_", *(f"{app.label}_" for app in apps.get_app_configs()))
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
            "AND application_name = current_setting('application_name') AND pid <> pg_backend_pid()"
        )
        if cursor.fetchone()[0]:
            raise PoolError(
                "a server is using this database. Stop all its controllers and web workers first."
            )
        for table in connection.introspection.table_names():
            if table.startswith(own):
                _require_permission(may_replace)
                cursor.execute(f"DROP TABLE {connection.ops.quote_name(table)} CASCADE")
        # A table cannot be altered while checks of its rows are pending.
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
        yield
        _keep(values)


def _keep(values: dict[str, str]) -> None:
    for name in kept_values.BACKED_UP:
        if name in values:
            kept_values.write(name, values[name])


def _load(archive: ZipFile, manifest: Manifest) -> None:
    executor = MigrationExecutor(connection)
    graph = executor.loader.graph
    everything = executor.migration_plan(graph.leaf_nodes(), clean_start=True)
    made = [step for step in everything if (step[0].app_label, step[0].name) in manifest.migrations]
    executor.migrate([], made)
    models = models_after(manifest.migrations, executor.loader)
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            if is_shared():
                cursor.execute("SET CONSTRAINTS ALL DEFERRED")
            for name, model in models.items():
                cursor.execute(f"DELETE FROM {connection.ops.quote_name(name)}")  # a migration's own rows
                _load_table(archive, name, manifest.tables[name], model)
            for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
                cursor.execute(statement)
            if is_shared():
                cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
    except (DataError, IntegrityError) as error:
        raise ValueError(one_line(error)) from None
    MigrationExecutor(connection).migrate(graph.leaf_nodes())


def _load_table(archive: ZipFile, name: str, table: Table, model: type[Model]) -> None:
    by_column = {field.attname: field for field in model._meta.concrete_fields}
    fields = [by_column[column] for column in table.columns]
    for field in fields:
        if isinstance(field, DateTimeField):
            field.auto_now = field.auto_now_add = False

    def row_of(line: bytes) -> Model:
        values = zip(fields, msgspec.json.decode(line, type=list[Any]), strict=True)
        return model(**{field.attname: field.to_python(value) for field, value in values})

    count = 0
    with archive.open(entry_of(name)) as lines:
        while rows := list(map(row_of, islice(lines, _ROWS_IN_A_QUERY))):
            count += len(model._base_manager.bulk_create(rows))
    if count != table.rows:
        raise ValueError(f"it has {count:,} of the {table.rows:,} rows of {name}")
