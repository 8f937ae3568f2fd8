"""Chromium under Playwright, for the panel's tests and its benchmark."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Playwright, sync_playwright


@contextmanager
def chromium(shell_will_do: bool = False) -> Iterator[Browser]:
    """The headless shell is the same engine without the browser around it, which is slow to open."""
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=_program(playwright, shell_will_do)) as browser,
    ):
        yield browser


def _program(playwright: Playwright, shell_will_do: bool) -> str:
    shell = shutil.which("chromium-headless-shell") if shell_will_do else None
    found = os.environ.get("GPUPOOL_TEST_CHROMIUM") or shell or shutil.which("chromium")
    if found:
        return found
    own = playwright.chromium.executable_path
    if not Path(own).exists():
        subprocess.run([sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"], check=True)
    return own
