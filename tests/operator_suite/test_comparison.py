"""The verdict on PyTorch's operators must not be kinder than their outputs."""

import numpy as np
import pytest

from tests.operator_suite.comparison import (
    CLOSE,
    ERROR,
    EXACT,
    NATIVE_FAILURE,
    UNSTABLE,
    WRONG,
    Verdict,
    judge,
    summarise,
)


def sample(*outputs, dtype="float32"):
    return [(dtype, np.array(output, dtype)) for output in outputs]


@pytest.mark.parametrize(
    ("native", "remote", "outcome"),
    [
        ([sample([1, np.nan, np.inf])], [sample([1, np.nan, np.inf])], EXACT),
        ([sample([1, 2])], [sample([1, 2.000005])], CLOSE),
        ([sample([1, 2])], [sample([1, 2.001])], WRONG),
        ([sample(1)], [sample(np.nan)], WRONG),
        ([sample(10**9, dtype="int64")], [sample(10**9 + 1, dtype="int64")], WRONG),
        ([sample([1, 1])], [sample([[1, 1]])], WRONG),
        ([sample(1)], [sample(1, dtype="float64")], WRONG),
        ([sample(1, 2)], [sample(1)], WRONG),
        ([sample(1), sample(2)], [sample(1), "an error"], ERROR),
        ([sample(1), sample(2)], [sample(1)], ERROR),
        ([sample(1), sample(2)], ["an error", sample(3)], WRONG),
        (["an error", sample(2)], ["an error", sample(3)], WRONG),
        (["an error", sample(2)], ["an error", sample(2)], EXACT),
        (["an error"], [sample(1)], NATIVE_FAILURE),
        ([], [], NATIVE_FAILURE),
    ],
)
def test_a_case_gets_the_worst_outcome_of_its_samples(native, remote, outcome):
    assert judge([native], remote).outcome == outcome


def test_only_an_output_that_varies_natively_is_excused():
    natives = [[sample(1, 5)], [sample(2, 5)]]
    assert judge(natives, [sample(3, 5)]).outcome == UNSTABLE
    assert judge(natives, [sample(3, 6)]) == (WRONG, "sample 0: 1 of 1 values differ, first 6.0 for 5.0")


def test_a_native_run_that_crashes_excuses_nothing():
    assert judge([[sample(1)], ["it crashed"]], [sample(2)]).outcome == WRONG


def test_a_crash_is_the_error_of_the_samples_that_it_cut_off():
    assert judge([["an error", sample(1)]], ["it crashed"]) == (ERROR, "sample 1: it crashed")


def verdicts(*outcomes):
    return {(f"operator{number}", "float32"): Verdict(each, "why") for number, each in enumerate(outcomes)}


@pytest.mark.parametrize(
    ("outcomes", "unfinished", "passed"),
    [
        ([*[EXACT] * 97, CLOSE, UNSTABLE, ERROR, NATIVE_FAILURE], [], True),
        ([*[EXACT] * 98, ERROR, NATIVE_FAILURE], [], False),
        ([*[EXACT] * 999, WRONG], [], False),
        ([EXACT], [("mm", "float32")], False),
        ([NATIVE_FAILURE], [], False),
        ([], None, False),
    ],
)
def test_nearly_all_must_be_equal_and_none_wrong(outcomes, unfinished, passed):
    assert summarise(verdicts(*outcomes), unfinished)[1] == passed


def test_an_operator_fails_if_one_of_its_dtypes_does():
    report, _ = summarise({("mm", "bfloat16"): Verdict(ERROR, "why"), ("mm", "float32"): Verdict(EXACT)}, [])
    assert report.startswith("error: mm bfloat16 why\n")
    assert "equal: 0 " in report
