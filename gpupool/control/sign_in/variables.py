"""Reads the environment's variables that share a prefix."""

import os
import re
import ssl
from pathlib import Path

from gpupool.errors import PoolError

_SWITCHES = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


class Variables:
    """An empty one counts as unset, as Compose and systemd pass those on."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self._given = {
            name.removeprefix(prefix): value
            for name, value in os.environ.items()
            if name.startswith(prefix) and value.strip()
        }
        self._read: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._given)

    def secret(self, name: str) -> str:
        """With its spaces."""
        self._read.add(name)
        return self._given.get(name, "").rstrip("\r\n")

    def text(self, name: str, default: str = "") -> str:
        return self.secret(name).strip() or default

    def needed(self, name: str, meaning: str) -> str:
        if not self.text(name):
            raise PoolError(
                f"{self.prefix}{min(self._given)} is set, but not {self.prefix}{name}. Set it to {meaning}."
            )
        return self.text(name)

    def matching(self, name: str, pattern: str, default: str, meaning: str) -> str:
        if not re.fullmatch(pattern, value := self.text(name, default)):
            raise self.wrong(name, meaning)
        return value

    def switch(self, name: str, default: bool) -> bool:
        if (value := self.text(name, str(default)).lower()) not in _SWITCHES:
            raise self.wrong(name, "yes or no")
        return _SWITCHES[value]

    def listed(self, name: str) -> frozenset[str]:
        return frozenset(item.strip() for item in self.text(name).split(",")) - {""}

    def certificates(self, name: str) -> str | None:
        if not (path := self.text(name)):
            return None
        try:
            ssl.create_default_context(cafile=path)
        except OSError:
            raise self.wrong(name, "a file of PEM certificates that the server can read") from None
        return str(Path(path).absolute())

    def wrong(self, name: str, meaning: str) -> PoolError:
        shown = re.sub(r"//[^/]*@", "//…@", self.text(name))  # a URL may hold a password
        return PoolError(f"{self.prefix}{name} is {shown!r}. Set it to {meaning}.")

    def refuse_unread(self) -> None:
        if unknown := self._given.keys() - self._read:
            raise PoolError(
                f"{self.prefix}{min(unknown)} is not a setting. "
                f"After {self.prefix} comes one of {', '.join(sorted(self._read))}."
            )
