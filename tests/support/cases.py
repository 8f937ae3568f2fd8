"""Chooses which of many like cases are in the usual run. The rest are `exhaustive`."""

from itertools import cycle, product

import pytest

REPEAT = pytest.mark.exhaustive(unless_on_a_gpu=True)


def repeat(*values, id=None):
    """A case that adds no program, mode or path to the others of its test. A GPU still runs it."""
    return pytest.param(*values, marks=REPEAT, id=id)


def combinations(*choices, usual):
    """Every combination. All but those in `usual` are repeats."""
    cases, usual = list(product(*choices)), list(usual)
    assert set(usual) <= set(cases)
    return [case if case in usual else repeat(*case) for case in cases]


def in_rotation(*choices):
    """Every combination. The usual ones are just enough to have each value of each choice."""
    turns = zip(*map(cycle, choices), strict=False)
    return combinations(*choices, usual=[next(turns) for _ in max(choices, key=len)])
