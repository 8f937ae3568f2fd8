"""A backup is a ZIP file of a manifest and, for each table, one JSON array a line.

The manifest names the migrations that shaped the tables, so they are read as they were, and then migrated.
"""

from collections.abc import Collection
from datetime import datetime

from django.db.migrations.loader import MigrationLoader
from django.db.models import Model
from msgspec import Struct

FORMAT = 1
MANIFEST = "manifest.json"
_KEPT_VALUES = "control_keptvalue"  # these are in the manifest, since SQLite has them in files

Migration = tuple[str, str]  # its app, and its name


class Table(Struct):
    columns: list[str]
    rows: int


class Manifest(Struct):
    format: int
    version: str  # of gpupool
    made_at: datetime
    migrations: list[Migration]
    kept_values: dict[str, str]
    tables: dict[str, Table]


def entry_of(table: str) -> str:
    return f"tables/{table}.jsonl"


def models_after(migrations: Collection[Migration], loader: MigrationLoader) -> dict[str, type[Model]]:
    """By their tables."""
    models = loader.project_state(list(migrations)).apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in models if model._meta.db_table != _KEPT_VALUES}


def unknown(migrations: Collection[Migration], loader: MigrationLoader) -> bool:
    return any(migration not in loader.graph.nodes for migration in migrations)
