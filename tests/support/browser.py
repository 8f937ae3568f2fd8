"""Chromium for tests. A conftest.py offers the fixtures by importing them."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest
from playwright.sync_api import Browser, Page, expect

from tools.chromium import chromium

PATIENCE_MS = 30_000
SCREEN = {"width": 1440, "height": 900}


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    # No longer than a file: Playwright keeps an event loop running in this thread for as long as it is open,
    # and neither pytest-asyncio nor Django's ORM works beside that.
    with chromium(shell_will_do=True) as browser:
        yield browser


@contextmanager
def open_page(browser: Browser, **page_options) -> Iterator[Page]:
    """Fails if the page throws an exception, or tries something that its content security policy forbids."""
    expect.set_options(timeout=PATIENCE_MS)
    with browser.new_page(**{"viewport": SCREEN, **page_options}) as tab:
        tab.set_default_timeout(PATIENCE_MS)
        faults = []
        tab.on("pageerror", lambda error: faults.append(error.message))
        tab.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield tab
        assert faults == []


@pytest.fixture
def page(browser) -> Iterator[Page]:
    with open_page(browser) as tab:
        yield tab
