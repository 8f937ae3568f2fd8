"""The verdict on PyCUDA's suite must not be kinder than the outcomes."""

import json

import pytest

from tests.pycuda_suite.comparison import compare, read_outcomes


def run(**outcomes):
    return {test: {"outcome": outcome, "error": f"the error of {test}"} for test, outcome in outcomes.items()}


@pytest.mark.parametrize(
    ("native", "pooled", "agreed"),
    [
        (run(a="passed", b="failed", c="skipped"), run(a="passed", b="failed", c="skipped"), True),
        (run(a="passed", b="passed"), run(a="passed", b="failed"), False),
        (run(a="passed", b="passed"), run(a="passed", b="skipped"), False),
        (run(a="passed", b="passed"), run(a="passed"), False),
        (run(a="passed", b="unfinished"), run(a="passed", b="passed"), False),
        (run(a="failed"), run(a="failed"), False),
        ({}, {}, False),
    ],
)
def test_every_native_pass_must_be_a_pass_through_the_pool(native, pooled, agreed):
    assert compare(native, pooled)[1] == agreed


def test_a_difference_is_shown_with_its_error():
    report, _ = compare(run(a="passed", b="passed"), run(a="passed", b="failed"))
    assert "b: passed natively, failed through the pool\n    the error of b" in report
    assert report.endswith("Of the 2 tests that pass natively, 1 pass through the pool.")


def test_a_run_that_was_cut_off_keeps_each_tests_last_whole_record(tmp_path):
    records = [json.dumps({"test": "a", "outcome": outcome}) for outcome in ("unfinished", "passed")]
    (path := tmp_path / "outcomes").write_text("\n".join([*records, '{"test": "b", "out']))
    assert read_outcomes(path) == {"a": {"test": "a", "outcome": "passed"}}
