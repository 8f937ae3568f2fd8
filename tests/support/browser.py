"""Chromium for tests. A conftest.py offers the `page` fixture by importing it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import Page, Playwright, expect, sync_playwright

PATIENCE_MS = 30_000


@contextmanager
def open_page(**page_options) -> Iterator[Page]:
    """Fails if the page throws an exception, or tries something that its content security policy forbids."""
    expect.set_options(timeout=PATIENCE_MS)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=_chromium(playwright)) as browser,
    ):
        tab = browser.new_page(**page_options)
        tab.set_default_timeout(PATIENCE_MS)
        faults = []
        tab.on("pageerror", lambda error: faults.append(error.message))
        tab.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield tab
        assert faults == []


@pytest.fixture
def page() -> Iterator[Page]:
    # One for each test: Playwright keeps an event loop running in this thread for as long as it is open,
    # and neither pytest-asyncio nor Django's ORM works beside that.
    with open_page() as tab:
        yield tab


def _chromium(playwright: Playwright) -> str:
    found = os.environ.get("GPUPOOL_TEST_CHROMIUM") or shutil.which("chromium")
    if found:
        return found
    own = playwright.chromium.executable_path
    if not Path(own).exists():
        subprocess.run([sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"], check=True)
    return own
