"""The server's keys, join token and URL: files beside SQLite, or rows that all on PostgreSQL share."""

from collections.abc import Callable

from django.conf import settings

from gpupool.control import state_files
from gpupool.control.database import is_shared
from gpupool.control.models import KeptValue

SECRET_KEY = "secret-key"
CONTROLLER_KEY = "controller-key"
JOIN_TOKEN = "join-token"
SERVER_URL = "server-url"
BUS_KEY = "bus-key"
# Not the bus's key, or a restored copy on the same Redis would answer the original's calls.
BACKED_UP = (SECRET_KEY, CONTROLLER_KEY, JOIN_TOKEN, SERVER_URL)


def read(name: str) -> str | None:
    if is_shared():
        return KeptValue.objects.filter(name=name).values_list("text", flat=True).first()
    return state_files.read(name)


def write(name: str, text: str) -> None:
    if is_shared():
        KeptValue.objects.update_or_create(name=name, defaults={"text": text})
    else:
        state_files.write(name, text)


def read_or_make(name: str, make: Callable[[], str]) -> str:
    if is_shared():
        return KeptValue.objects.get_or_create(name=name, defaults={"text": make})[0].text
    return state_files.read_or_make(name, make)


def server_url() -> str | None:
    """As other machines reach it. None before its first start."""
    return settings.PUBLIC_URL or read(SERVER_URL)
