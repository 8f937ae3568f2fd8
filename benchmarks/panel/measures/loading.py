"""How large the scripts are, and how soon the desk can be used."""

import gzip
from pathlib import Path

from benchmarks import tables
from benchmarks.panel.measures.bench import Bench, median_and_longest
from gpupool import control

LOADS = 10

# The first frame after the map has been painted and the table has its rows.
_WATCH = """
window.shownAt = new Promise((resolve) => {
  const look = () => {
    const map = document.querySelector(".overview canvas");
    const isShown = map?.style.width && document.querySelector(".data-table [data-index]");
    requestAnimationFrame(isShown ? () => resolve(performance.now()) : look);
  };
  look();
});
"""


def report(bench: Bench) -> None:
    scripts = (Path(control.__file__).parent / "static/panel").glob("*.js")
    print(
        f"\nScripts: {sum(len(gzip.compress(each.read_bytes())) for each in scripts) / 1000:.0f} kB gzipped."
    )
    shown, answered = [], []
    for _ in range(LOADS):
        with bench.blank_page() as page:
            page.add_init_script(_WATCH)
            page.goto(bench.crowd.url, wait_until="commit")
            shown.append(page.evaluate("window.shownAt"))
            page.keyboard.press("Control+k")
            is_open = "() => document.querySelector('dialog[open]') && performance.now()"
            answered.append(page.wait_for_function(is_open).json_value())
    tables.heading("From the request for the page, with an empty cache", "Median", "Longest")
    tables.row("The map and the sessions are drawn", *median_and_longest(shown))
    tables.row("A key pressed then has opened the search", *median_and_longest(answered))
