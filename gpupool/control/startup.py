"""Gets Django and the database ready, for the server and for commands."""

import os
import secrets

import django
from django.core.management import call_command
from django.db import DatabaseError

from gpupool.control import state_files
from gpupool.errors import PoolError


def set_up_django() -> None:
    with state_files.setting_up():
        state_files.read_or_make("secret-key", lambda: secrets.token_urlsafe(48))
        # It holds lease secrets. SQLite gives its side files the same mode.
        state_files.database().touch(mode=0o600)
    os.environ["DJANGO_SETTINGS_MODULE"] = "gpupool.settings"
    django.setup()


def prepare_database() -> None:
    from gpupool.control.accounts import admin  # models can be imported only once Django is set up

    try:
        with state_files.setting_up():
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
            admin()
    except DatabaseError as error:
        raise PoolError(
            f"cannot use the database {state_files.database()} ({error}). "
            "Restore it from a backup, or move it away to start an empty pool."
        ) from None
