"""Memory while the panel stays open, sessions come and go, and windows are opened and closed."""

import sys
import time

import psutil
from playwright.sync_api import Page

from benchmarks import tables
from benchmarks.panel.measures.bench import Bench, search_for
from gpupool.sizes import format_size

ROWS = 6
VISITED = ("Queue", "Rules", "Usage", "People", "running", "H100")


def report(bench: Bench) -> None:
    tables.heading("Minute", "Script heap", "DOM nodes", "Listeners", "Chromium's renderers", "The server")
    with bench.panel() as page:
        devtools, whole = page.context.new_cdp_session(page), bench.browser.new_browser_cdp_session()
        devtools.send("Performance.enable")
        sockets: list[object] = []
        page.on("websocket", sockets.append)
        began = time.monotonic()
        for minute in range(1, bench.minutes + 1):
            _look_around(page)
            page.wait_for_timeout(max(1, 1000 * (began + 60 * minute - time.monotonic())))
            if minute > 1 and minute % max(1, bench.minutes // ROWS):
                continue
            if page.locator(".stale").count():
                sys.exit("gpupool: the panel has lost its connection.")
            devtools.send("HeapProfiler.collectGarbage")
            found = {
                each["name"]: each["value"] for each in devtools.send("Performance.getMetrics")["metrics"]
            }
            processes = whole.send("SystemInfo.getProcessInfo")["processInfo"]
            renderers = [each["id"] for each in processes if each["type"] == "renderer"]
            tables.row(
                str(minute),
                format_size(found["JSHeapUsedSize"]),
                f"{found['Nodes']:,}",
                f"{found['JSEventListeners']:,}",
                format_size(sum(map(_resident, renderers))),
                format_size(_resident(bench.crowd.server_pid)),
            )
    print(f"\nThe panel connected anew {len(sockets)} times.")


def _look_around(page: Page) -> None:
    for name in VISITED:
        window = search_for(page, name)
        page.wait_for_timeout(1000)
        window.get_by_role("button", name="Close", exact=True).click()
    for view in ("Nodes", "Overview"):
        page.get_by_role("dialog", name="Pool map").get_by_role("radio", name=view).click()
        page.wait_for_timeout(1000)


def _resident(pid: int) -> int:
    return int(psutil.Process(pid).memory_info().rss)
