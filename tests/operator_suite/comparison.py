"""Judges an operator's remote outputs by its native ones, and sums up the verdicts.

A run is a list with an item for each sample: its error as text, or its outputs as pairs of dtype and array.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

# From best to worst. An operator gets the worst of its dtypes' outcomes.
OUTCOMES = NATIVE_FAILURE, EXACT, CLOSE, UNSTABLE, ERROR, WRONG = (
    "fail natively",
    "exact",
    "within tolerance",
    "vary natively",
    "error",
    "WRONG VALUE",
)
REQUIRED_PERCENT = 99
# Those of torch.testing.assert_close: relative, then absolute. Other dtypes have none.
TOLERANCES = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
    "complex32": (1e-3, 1e-5),
    "complex64": (1.3e-6, 1e-5),
    "complex128": (1e-7, 1e-7),
}


class Verdict(NamedTuple):
    outcome: str
    detail: str = ""


def _badness(verdict):
    return OUTCOMES.index(verdict.outcome)


def _form(outputs):
    return outputs if isinstance(outputs, str) else [(dtype, array.shape) for dtype, array in outputs]


def _judge_output(dtype, wanted, found, repeats):
    def identical(array):
        return np.array_equal(array, wanted, equal_nan=wanted.dtype.kind in "fc")

    if identical(found):
        return Verdict(EXACT)
    differs = found != wanted
    if dtype in TOLERANCES:
        differs = ~np.isclose(found, wanted, *TOLERANCES[dtype], equal_nan=True)
    if not differs.any():
        return Verdict(CLOSE)
    if not all(map(identical, repeats)):
        return Verdict(UNSTABLE)
    first = f"{found[differs][0]} for {wanted[differs][0]}"
    return Verdict(WRONG, f"{differs.sum()} of {differs.size} values differ, first {first}")


def _judge_sample(wanted, found, repeats):
    if isinstance(wanted, str):
        return [Verdict(NATIVE_FAILURE, wanted)]
    if isinstance(found, str):
        return [Verdict(ERROR, found)]
    alike = [repeat for repeat in repeats if _form(repeat) == _form(wanted)]
    if _form(found) != _form(wanted):
        varies = any(_form(repeat) == _form(found) for repeat in repeats)
        return [Verdict(UNSTABLE if varies else WRONG, f"{_form(found)} for {_form(wanted)}")]
    return [
        _judge_output(dtype, array, found[place][1], [repeat[place][1] for repeat in alike])
        for place, (dtype, array) in enumerate(wanted)
    ] or [Verdict(EXACT)]


def judge(natives, remote):
    """Samples that fail natively are left out. An output that varies between `natives` cannot be wrong."""
    native, *others = natives
    verdicts = []
    for number, wanted in enumerate(native):
        # A run that is cut short ends with the reason.
        found = remote[number] if number < len(remote) else _reason(remote)
        repeats = [other[number] for other in others if number < len(other)]
        for outcome, detail in _judge_sample(wanted, found, repeats):
            verdicts.append(Verdict(outcome, f"sample {number}: {detail}" if detail else ""))
    return max(verdicts, key=_badness, default=Verdict(NATIVE_FAILURE, "no samples"))


def _reason(run):
    return run[-1] if run and isinstance(run[-1], str) else "it has fewer samples"


def summarise(verdicts, unfinished):
    """A report on `verdicts`, which are by operator and dtype, and whether they are good enough."""
    lines, operators = [], {}
    for (name, dtype), verdict in sorted(verdicts.items(), key=lambda item: (_badness(item[1]), item[0])):
        operators[name] = verdict.outcome
        if verdict.outcome not in (EXACT, CLOSE):
            lines.append(f"{verdict.outcome}: {name} {dtype} {verdict.detail}".strip())
    counts = Counter(operators.values())
    equal = counts[EXACT] + counts[CLOSE] + counts[UNSTABLE]
    passing = len(operators) - counts[NATIVE_FAILURE]
    lines += [
        f"Of {len(operators)} operators ({len(verdicts)} cases), {passing} pass natively. Remotely:",
        f"    equal: {equal} ({', '.join(f'{counts[each]} {each}' for each in (EXACT, CLOSE, UNSTABLE))})",
        f"    {ERROR}: {counts[ERROR]}",
        f"    {WRONG}: {counts[WRONG]}",
    ]
    if unfinished:
        lines.append(f"{len(unfinished)} cases are unfinished, such as {' '.join(unfinished[0])}.")
    enough = passing > 0 and 100 * equal >= REQUIRED_PERCENT * passing
    return "\n".join(lines), enough and not counts[WRONG] and not unfinished
