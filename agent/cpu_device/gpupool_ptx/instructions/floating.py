"""Floating-point arithmetic. Half-precision values are computed as f64 and rounded once."""

from gpupool_ptx.operation import ROUNDINGS, Operation, Translator, block, evaluate
from gpupool_ptx.syntax import Operand
from gpupool_ptx.values import HALVES, REALS


def lane_type(type_: str) -> str:
    return type_.removesuffix("x2")


def working_type(type_: str) -> str:
    return "f64" if type_ in HALVES else type_


def flushed(value: str, type_: str, flush: bool) -> str:
    return f"flush_{lane_type(type_)}({value})" if flush else value


def unpack(packed: str, type_: str, flush: bool) -> list[str]:
    """The one or two numbers in a value, in its working type."""
    if type_ not in HALVES:
        return [flushed(packed, type_, flush)]
    lanes = [packed, f"{packed} >> 16"] if type_.endswith("x2") else [packed]
    return [f"widen_{lane_type(type_)}({flushed(lane, type_, flush)})" for lane in lanes]


def numbers(op: Operation, operand: Operand, type_: str, flush: bool) -> list[str]:
    return unpack(op.read(operand, type_), type_, flush)


def pack(lanes: list[str]) -> str:
    return lanes[0] if len(lanes) == 1 else f"({lanes[0]}) | (u32)({lanes[1]}) << 16"


def finish(value: str, type_: str, rounding: str | None, limit: str | None, flush: bool) -> str:
    """Makes one lane of a result from a number in the working type. `limit` is "sat" or "relu"."""
    if limit:
        value = f"{limit}_{working_type(type_)}({value})"
    if type_ in HALVES:
        value = f"narrow_{lane_type(type_)}({value}, {ROUNDINGS[rounding or 'rn']})"
    return flushed(value, type_, flush)


def _arithmetic(count: int, expression: str, for_halves: str | None = None) -> Translator:
    """In `expression`, {t} is the working type and {f} is libm's suffix for it."""

    def translate(op: Operation) -> str:
        type_ = op.choice(*REALS, *HALVES)
        working = working_type(type_)
        rounding, limit, flush = op.option(*ROUNDINGS), op.option("sat", "relu"), op.flag("ftz")
        op.option("approx", "full")  # The nearest value is within the error that these allow.
        template = for_halves if for_halves and type_ in HALVES else expression
        filled = template.format(t=working, f="f" if working == "f32" else "")
        result, *sources = op.operands(1 + count)
        lanes = []
        for inputs in zip(*(numbers(op, source, type_, flush) for source in sources), strict=True):
            statements = evaluate(working, filled, [(working, each) for each in inputs], rounding)
            lanes.append(f"({block(statements, finish('result', type_, rounding, limit, flush) + ';')})")
        return op.write(result, type_, pack(lanes))

    return translate


def _function(expression: str, count: int = 1) -> Translator:
    """For operations that make NaNs out of everyday numbers, which programs then print."""
    return _arithmetic(count, f"canonical_{{t}}({expression})")


def _extreme(op: Operation) -> str:
    value = f"{op.name}_{{t}}(a, b)"
    if op.flag("NaN"):
        value = f"a != a || b != b ? canonical_{{t}}(a + b) : {value}"
    return _arithmetic(2, value)(op)


_TESTS = {
    "finite": "__builtin_isfinite(a)",
    "infinite": "__builtin_isinf(a)",
    "number": "a == a",
    "notanumber": "a != a",
    "normal": "__builtin_isnormal(a) || a == 0",
    "subnormal": "__builtin_isfinite(a) && !__builtin_isnormal(a) && a != 0",
}


def _test(op: Operation) -> str:
    return op.compute("pred", _TESTS[op.choice(*_TESTS)], op.choice(*REALS))


TRANSLATORS: dict[str, Translator] = {
    "add": _arithmetic(2, "a + b"),
    "sub": _arithmetic(2, "a - b"),
    "mul": _arithmetic(2, "a * b"),
    **dict.fromkeys(["fma", "mad"], _arithmetic(3, "__builtin_fma{f}(a, b, c)", "sum_to_odd(a * b, c)")),
    "abs": _arithmetic(1, "__builtin_fabs{f}(a)"),
    "neg": _arithmetic(1, "-a"),
    "copysign": _arithmetic(2, "__builtin_copysign{f}(b, a)"),
    **dict.fromkeys(["min", "max"], _extreme),
    "div": _function("a / b", count=2),
    "rcp": _function("1 / a"),
    "sqrt": _function("__builtin_sqrt{f}(a)"),
    "rsqrt": _function("1 / __builtin_sqrt(a)"),
    "sin": _function("__builtin_sin{f}(a)"),
    "cos": _function("__builtin_cos{f}(a)"),
    "lg2": _function("__builtin_log2{f}(a)"),
    "ex2": _function("__builtin_exp2{f}(a)"),
    "tanh": _function("__builtin_tanh{f}(a)"),
    "testp": _test,
}
