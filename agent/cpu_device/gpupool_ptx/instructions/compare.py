"""Comparisons and selections."""

from gpupool_ptx.instructions.floating import flushed, lane_type, numbers, pack, working_type
from gpupool_ptx.operation import Operation, Translator, block, declare, two_results
from gpupool_ptx.syntax import Operand
from gpupool_ptx.values import HALVES, REALS

_COMPARISONS = {
    "eq": "a == b",
    "ne": "a < b || a > b",
    **dict.fromkeys(["lt", "lo"], "a < b"),
    **dict.fromkeys(["le", "ls"], "a <= b"),
    **dict.fromkeys(["gt", "hi"], "a > b"),
    **dict.fromkeys(["ge", "hs"], "a >= b"),
    # These are true when either side is a NaN.
    "equ": "!(a < b || a > b)",
    "neu": "a != b",
    "ltu": "!(a >= b)",
    "leu": "!(a > b)",
    "gtu": "!(a <= b)",
    "geu": "!(a < b)",
    "nan": "a != a || b != b",
    "num": "a == a && b == b",
}
_COMBINATIONS = {"and": "&", "or": "|", "xor": "^"}
_ONES = {"f32": "1.0f", "f16": "0x3c00", "bf16": "0x3f80"}


def _compare(op: Operation, type_: str) -> tuple[Operand, list[str], str]:
    """The result operand, the outcome for each lane, and the text that combines one with a predicate."""
    comparison = _COMPARISONS[op.choice(*_COMPARISONS)]
    combination = op.option(*_COMBINATIONS)
    flush = type_ in REALS + HALVES and op.flag("ftz")
    result, left, right, *other = op.operands(4 if combination else 3)
    working = working_type(type_)
    outcomes = [
        f"({block(declare([(working, a), (working, b)]), f'{comparison};')})"
        for a, b in zip(numbers(op, left, type_, flush), numbers(op, right, type_, flush), strict=True)
    ]
    return (
        result,
        outcomes,
        f" {_COMBINATIONS[combination]} {op.read(other[0], 'pred')}" if combination else "",
    )


def _set_predicate(op: Operation) -> str:
    result, outcomes, combined = _compare(op, op.type())
    first, second = two_results(result)
    if second is None:
        return op.write(first, "pred", outcomes[0] + combined)
    # The second result is the other lane's, or else the opposite of the first.
    other = outcomes[1] if len(outcomes) == 2 else f"!{outcomes[0]}"
    both = declare([("pred", outcomes[0] + combined), ("pred", other + combined)])
    return block(both, op.write(first, "pred", "a"), op.write(second, "pred", "b"))


def _set(op: Operation) -> str:
    result_type = op.type()
    result, outcomes, combined = _compare(op, op.type())
    true = _ONES.get(lane_type(result_type), "0xffff" if len(outcomes) == 2 else "-1")
    return op.write(result, result_type, pack([f"({each}{combined}) ? {true} : 0" for each in outcomes]))


def _select(op: Operation) -> str:
    type_ = op.type()
    return op.compute(type_, "c ? a : b", type_, type_, "pred")


def _select_by_sign(op: Operation) -> str:
    type_, sign_type = op.type(), op.choice("s32", "f32")
    sign = flushed("c", sign_type, sign_type == "f32" and op.flag("ftz"))
    return op.compute(type_, f"{sign} >= 0 ? a : b", type_, type_, sign_type)


TRANSLATORS: dict[str, Translator] = {
    "setp": _set_predicate,
    "set": _set,
    "selp": _select,
    "slct": _select_by_sign,
}
