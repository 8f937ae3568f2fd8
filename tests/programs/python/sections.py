"""A program of named sections. Each runs once in each round, and a checkpoint lies between rounds.

A section returns its results. One that keeps something from round to round yields them instead.
"""

import faulthandler
import hashlib
import inspect
import sys
import traceback

import numpy as np
from check import checkpoint

ROUNDS = 4
HUNG_SECONDS = 100
SECTIONS = {}


def section(function):
    SECTIONS[function.__name__] = function
    return function


def exact(*arrays):
    return " ".join(hashlib.sha256(np.asarray(array).tobytes()).hexdigest()[:12] for array in arrays)


def near(*arrays):
    """For results whose last bits may vary: a number for each, which the tests compare within 0.1%."""
    return " ".join(f"~{_fingerprint(np.asarray(array)):.7g}" for array in arrays)


def _fingerprint(array):
    values = np.concatenate([array.real.ravel(), array.imag.ravel()]).astype(np.float64)
    assert np.isfinite(values).all(), "a result is not finite"
    if array.size == 1:
        return values.sum()
    # The projection tells signs and places apart, and the norm keeps the sum away from zero.
    return 5 * np.linalg.norm(values) + values @ np.random.default_rng(0).standard_normal(values.size)


def run_sections(before_each=lambda number: None):
    """A section that fails is named and left out from then on, so that one run shows every failure."""
    faulthandler.enable()
    steps = {
        name: function().__next__ if inspect.isgeneratorfunction(function) else function
        for name, function in SECTIONS.items()
    }
    for number in range(ROUNDS):
        if number:
            checkpoint()
        for name, step in list(steps.items()):
            faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
            try:
                before_each(number)
                print(f"{name}: round {number} {step()}", flush=True)
            except Exception as error:
                print(f"{name}: round {number} FAILED {error!r:.400}", flush=True)
                traceback.print_exc(limit=-2)
                del steps[name]
        faulthandler.cancel_dump_traceback_later()
    if len(steps) < len(SECTIONS):
        sys.exit(1)
    print("ok")
