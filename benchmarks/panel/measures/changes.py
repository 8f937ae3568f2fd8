"""From a change in the pool to the frame that shows it."""

import random
import time
from collections.abc import Callable
from functools import partial

from playwright.sync_api import Locator

from benchmarks import tables
from benchmarks.panel.measures.bench import Bench, median_and_longest, search_for
from gpupool.wire.api import GpuView, LabelChange

ROUNDS = 40

_WATCH = """(element, text) => {
  window.shownAt = new Promise((resolve) => {
    const done = () => resolve(Date.now());
    const look = () => requestAnimationFrame(element.textContent.includes(text) ? done : look);
    look();
  });
}"""


def report(bench: Bench) -> None:
    crowd = bench.crowd
    gpu = next(each for each in crowd.api.get("gpus", list[GpuView]) if each.state == "exclusive")
    loads, labels = [], []
    with bench.panel() as page:
        window = search_for(page, gpu.node)
        row = window.get_by_role("table", name="GPUs").get_by_role("row").filter(has_text=gpu.id)
        crowd.set_load(gpu.id, 0)
        row.get_by_text("0%", exact=True).wait_for()
        for number in range(ROUNDS):
            percent, label = 50 + number, f"round-{number}"
            loads.append(_time(row, f"{percent}%", partial(crowd.set_load, gpu.id, percent)))
            change = LabelChange([label], [f"round-{number - 1}"] if number else [])
            labels.append(_time(window, label, partial(crowd.api.tell, f"nodes/{gpu.node}/labels", change)))
    crowd.set_load(gpu.id, None)
    tables.heading("Until the page shows it", "Median", "Longest")
    tables.row("An agent reports another load", *median_and_longest(loads))
    tables.row("A request changes a node's label", *median_and_longest(labels))


def _time(element: Locator, text: str, change: Callable[[], object]) -> float:
    element.evaluate(_WATCH, text)
    time.sleep(random.random() / 2)  # or each would fall at the same point of the server's rounds
    began = time.time()
    change()
    return float(element.page.evaluate("window.shownAt")) - 1000 * began
