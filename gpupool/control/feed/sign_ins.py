"""Reads all that the browsers' sign-ins rest on, for all of them at once."""

import asyncio
from collections.abc import Collection

from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.utils import timezone

from gpupool.control.database import query

SIGN_IN_SECONDS = 1.0  # between two readings

Browser = tuple[str | None, str]  # its cookie's key, and its user's name


class SignIns:
    def __init__(self) -> None:
        self._asking: set[Browser] = set()
        self._reading: asyncio.Task[dict[Browser, object]] | None = None

    async def next_grounds(self, browser: Browser) -> object:
        """While these stay the same, so does the outcome of checking it."""
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._read_soon())
        self._asking.add(browser)
        return (await asyncio.shield(self._reading))[browser]

    async def _read_soon(self) -> dict[Browser, object]:
        await asyncio.sleep(SIGN_IN_SECONDS)
        browsers, self._asking, self._reading = self._asking, set(), None
        return await query(grounds, browsers)


def grounds(browsers: Collection[Browser]) -> dict[Browser, object]:
    cookies = Session.objects.filter(pk__in={key for key, _ in browsers}, expire_date__gt=timezone.now())
    users = User.objects.filter(username__in={name for _, name in browsers})
    contents = dict(cookies.values_list("pk", "session_data"))
    accounts = {
        name: rest
        for name, *rest in users.values_list("username", "pk", "password", "is_active", "is_staff", "viewer")
    }
    return {(key, name): (contents.get(key or ""), accounts.get(name)) for key, name in browsers}
