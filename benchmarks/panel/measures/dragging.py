"""The tasks of the page's main thread while things are dragged, from Chromium's own trace."""

import json
import math
import sys
import time
from typing import Any

from playwright.sync_api import Locator, Page

from benchmarks import tables
from benchmarks.panel.measures.bench import Bench
from gpupool.wire.api import SessionView

SECONDS = 15
LONG_MS = 50


def report(bench: Bench) -> None:
    sessions = bench.crowd.api.get("sessions", list[SessionView])
    held = next(each for each in sessions if each.id in bench.crowd.lasting and len(each.vgpus) == 1)
    tables.heading(
        f"Dragging for {SECONDS} s", "Pointer moves", "Longest task", "On the processor", f"Over {LONG_MS} ms"
    )
    with bench.panel() as page:
        pool_map = page.get_by_role("dialog", name="Pool map")
        page.get_by_label("Filter sessions").fill(held.id)
        name = page.get_by_role("table", name="Sessions").get_by_role("link", name=held.name)
        _measure(bench, page, "A session over the overview", name, is_a_session=True)
        pool_map.get_by_role("radio", name="Nodes").click()
        _measure(bench, page, "A session over the nodes", name, is_a_session=True)
        page.get_by_label("Filter sessions").fill("")
        pool_map.get_by_role("radio", name="Overview").click()
        _measure(bench, page, "The map's window", pool_map.get_by_role("heading"))
        _measure(bench, page, "Its corner, to resize it", pool_map.locator(".edge.se"))


def _measure(bench: Bench, page: Page, title: str, handle: Locator, is_a_session: bool = False) -> None:
    handle.hover()
    bench.browser.start_tracing(page=page, categories=["disabled-by-default-devtools.timeline"])
    page.mouse.down()
    began, moves = time.monotonic(), 0
    while (elapsed := time.monotonic() - began) < SECONDS:
        page.mouse.move(560 + 220 * math.cos(2 * elapsed), 330 + 100 * math.sin(3 * elapsed))
        moves += 1
    in_hand = ".drag-label:not(:has-text('Looking'))" if is_a_session else ".window.in-hand"
    if not page.locator(in_hand).count():
        sys.exit(f"gpupool: nothing was being dragged for {title!r}.")
    page.keyboard.press("Escape")
    page.mouse.up()
    tasks = _main_thread_tasks(json.loads(bench.browser.stop_tracing())["traceEvents"])
    longest = (f"{max(task.get(clock, 0) for task in tasks) / 1000:.0f} ms" for clock in ("dur", "tdur"))
    over = sum(task["dur"] > 1000 * LONG_MS for task in tasks)
    tables.row(title, f"{moves / SECONDS:.0f} a second", *longest, f"{over} of {len(tasks):,}")


def _main_thread_tasks(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    main = {(each["pid"], each["tid"]) for each in events if each.get("args") == {"name": "CrRendererMain"}}
    tasks = (each for each in events if each["name"] == "RunTask" and "dur" in each)
    return [task for task in tasks if (task["pid"], task["tid"]) in main]
