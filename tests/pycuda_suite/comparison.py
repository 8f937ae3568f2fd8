"""Compares the outcomes of a native run and of a run through a pool, test by test."""

import json
from collections import Counter

OUTCOMES = ("passed", "failed", "skipped", "unfinished")
ERROR_LINES = 12


def read_outcomes(path):
    """Each test's last record. One that was cut off may have left half a line."""
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return {record["test"]: record for record in map(json.loads, lines)}


def compare(native, pooled):
    """A report, and whether both runs ended with every native pass also a pass through the pool."""

    def outcome(run, test):
        return run[test]["outcome"] if test in run else "unfinished"

    tests = sorted(native.keys() | pooled.keys())
    lines = []
    for test in tests:
        pair = outcome(native, test), outcome(pooled, test)
        if "failed" in pair or (pair[0] != pair[1] and "unfinished" not in pair):
            lines.append(f"{test}: {pair[0]} natively, {pair[1]} through the pool")
            error = (native if pair[0] == "failed" else pooled).get(test, {}).get("error", "")
            shown = 1 if pair[0] == "failed" else ERROR_LINES
            lines += [f"    {line}" for line in error.splitlines()[-shown:]]
    complete = bool(tests)
    for name, run in (("Natively", native), ("Through the pool", pooled)):
        counts = Counter(outcome(run, test) for test in tests)
        lines.append(f"{name}: " + ", ".join(f"{counts[each]} {each}" for each in OUTCOMES))
        complete &= not counts["unfinished"]
        if 0 < counts["unfinished"] <= ERROR_LINES:
            lines += [f"    unfinished: {test}" for test in tests if outcome(run, test) == "unfinished"]
    required = [test for test in tests if outcome(native, test) == "passed"]
    met = sum(outcome(pooled, test) == "passed" for test in required)
    lines.append(f"Of the {len(required)} tests that pass natively, {met} pass through the pool.")
    return "\n".join(lines), complete and 0 < met == len(required)
