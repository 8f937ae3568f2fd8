"""A signed-in browser, and the steps that the measures share."""

import statistics
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from playwright.sync_api import Browser, Locator, Page

from benchmarks.panel.crowd import Crowd

# Chromium is busy with a new window of its own for a while, which is no part of the panel.
NEW_WINDOW_MS = 2000


@dataclass(frozen=True)
class Bench:
    crowd: Crowd
    browser: Browser
    minutes: int

    @contextmanager
    def blank_page(self) -> Iterator[Page]:
        """With an empty cache, and the first arrangement of windows."""
        faults: list[str] = []
        with self.browser.new_context(viewport={"width": 1440, "height": 900}) as context:
            context.request.get(self.crowd.sign_in_link())
            bearer = {"Authorization": f"Bearer {self.crowd.api.token}"}
            context.request.put(f"{self.crowd.url}/api/me/layout", data={"layout": None}, headers=bearer)
            page = context.new_page()
            page.on("pageerror", lambda error: faults.append(error.message))
            page.wait_for_timeout(NEW_WINDOW_MS)
            yield page
        if faults:
            sys.exit(f"gpupool: the panel failed: {faults[0]}")

    @contextmanager
    def panel(self) -> Iterator[Page]:
        with self.blank_page() as page:
            page.goto(self.crowd.url)
            page.get_by_role("table", name="Sessions").wait_for()
            yield page


def search_for(page: Page, name: str) -> Locator:
    """Opens the first hit's window, which it returns."""
    page.keyboard.press("Control+k")
    page.get_by_role("combobox", name="Search").fill(name)
    page.get_by_role("listbox").get_by_role("option").first.click()
    return page.locator(".window.active")


def median_and_longest(milliseconds: Sequence[float]) -> tuple[str, str]:
    return f"{statistics.median(milliseconds):,.0f} ms", f"{max(milliseconds):,.0f} ms"
