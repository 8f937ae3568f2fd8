"""Integer arithmetic, logic and bit fields. The helpers are in include/integer.h."""

from gpupool_ptx.operation import Operation, Translator
from gpupool_ptx.syntax import TYPE_BITS

_INTEGERS = [f"{kind}{bits}" for kind in "bus" for bits in (16, 32, 64)]


def _plain(result: str, expression: str, *sources: str) -> Translator:
    """T stands for the instruction's type; {bits} and {signed} describe it."""

    def translate(op: Operation) -> str:
        type_ = op.choice(*_INTEGERS, "pred")
        filled = expression.format(bits=TYPE_BITS[type_], signed=int(type_[0] == "s"))
        result_type, *source_types = (type_ if each == "T" else each for each in (result, *sources))
        return op.compute(result_type, filled, *source_types)

    return translate


def _sum(op: Operation, type_: str, left: str, sign: str, right: str) -> str:
    """The last step of add, sub and mad, and of their forms that take or give a carry."""
    if op.flag("sat"):
        return f"clamp((s64)({left}) {sign} {right}, INT32_MIN, INT32_MAX)"
    # A GPU subtracts by adding the complement, so its flag then means "no borrow". NVIDIA's own
    # 128-bit division mixes the two kinds of instruction and depends on that.
    addend, carry_in = (right, "0") if sign == "+" else (f"~{right}", "1")
    if op.name.endswith("c"):
        carry_in = "carry"
    if not op.flag("cc"):
        return f"({left}) + {addend} + {carry_in}"
    bits = TYPE_BITS[type_]
    return f"keep_carry((u128)(u{bits})({left}) + (u{bits}){addend} + {carry_in}, {bits}, &carry)"


def _in_pairs(op: Operation, expression: str) -> str | None:
    """For the types that pack two 16-bit integers: `expression` over x and y, for each half."""
    pair = op.option("u16x2", "s16x2")
    if pair is None:
        return None
    if op.flag("relu"):
        expression = f"clamp({expression}, 0, INT16_MAX)"
    low, high = (f"(u16)({{ {pair[:3]} x = a >> {at}, y = b >> {at}; {expression}; }})" for at in (0, 16))
    return op.compute("b32", f"{low} | (u32){high} << 16", "b32", "b32")


def _add(op: Operation) -> str:
    if op.name == "add" and (paired := _in_pairs(op, "x + y")):
        return paired
    type_ = op.choice(*_INTEGERS)
    return op.compute(
        type_, _sum(op, type_, "a", "+" if op.name.startswith("add") else "-", "b"), type_, type_
    )


def _multiply(op: Operation) -> str:
    type_, part = op.choice(*_INTEGERS), op.choice("lo", "hi", "wide")
    bits = TYPE_BITS[type_]
    wide = f"{type_[0]}{2 * bits}"
    if op.name.endswith("24"):
        a, b = (f"extend({name}, 24, {int(type_[0] == 's')})" for name in "ab")
        product = f"({type_})({a} * {b} >> {16 if part == 'hi' else 0})"
    else:
        product = {"lo": "a * b", "hi": f"({type_})(({wide})a * b >> {bits})", "wide": f"({wide})a * b"}[part]
    result = wide if part == "wide" else type_
    if result not in TYPE_BITS:
        raise op.unsupported()
    if op.name.startswith("mul"):
        return op.compute(result, product, type_, type_)
    return op.compute(result, _sum(op, result, product, "+", "c"), type_, type_, result)


def _divide(op: Operation) -> str:
    type_ = op.choice(*_INTEGERS)
    sign, by_minus_one = ("/", "-a") if op.name == "div" else ("%", "0")
    # Dividing by zero, or the least integer by -1, stops an x86 but not a GPU.
    guard = f"b == -1 ? {by_minus_one} : " if type_[0] == "s" else ""
    return op.compute(type_, f"b == 0 ? -1 : {guard}a {sign} b", type_, type_)


def _extreme(op: Operation) -> str:
    beats = "<" if op.name == "min" else ">"
    if paired := _in_pairs(op, f"x {beats} y ? x : y"):
        return paired
    type_, value = op.choice(*_INTEGERS), f"a {beats} b ? a : b"
    return op.compute(type_, f"clamp({value}, 0, INT32_MAX)" if op.flag("relu") else value, type_, type_)


def _not(op: Operation) -> str:
    return _plain("T", "!a" if "pred" in op.modifiers else "~a", "T")(op)


def _find_top_bit(op: Operation) -> str:
    return _plain("u32", f"top_bit(a, {{bits}}, {{signed}}, {int(op.flag('shiftamt'))})", "T")(op)


def _bit_counts(op: Operation, *names: str) -> list[str]:
    wraps = op.choice("wrap", "clamp") == "wrap"
    return [f"({name} & 31)" if wraps else f"({name} < 32 ? {name} : 32)" for name in names]


def _funnel_shift(op: Operation) -> str:
    (count,) = _bit_counts(op, "c")
    shift = f"<< {count} >> 32" if op.choice("l", "r") == "l" else f">> {count}"
    return _plain("T", f"((u64)b << 32 | a) {shift}", "T", "T", "u32")(op)


def _extend(op: Operation) -> str:
    (count,) = _bit_counts(op, "b")
    return _plain("T", f"extend(a, {count}, {{signed}})", "T", "u32")(op)


def _bit_mask(op: Operation) -> str:
    start, count = _bit_counts(op, "a", "b")
    return _plain("T", f"low_bits({count}) << {start}", "T", "T")(op)


# For each mode of prmt, the selector that each value of c's two low bits stands for.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _permute(op: Operation) -> str:
    selector = "c"
    if mode := op.option(*_PERMUTATIONS):
        table = sum(each << 16 * index for index, each in enumerate(_PERMUTATIONS[mode]))
        selector = f"{table}ull >> 16 * (c & 3)"
    return _plain("T", f"permute_bytes(a, b, {selector})", "T", "T", "T")(op)


def _dot_product(op: Operation) -> str:
    a_signed, b_signed = (int(op.choice("u32", "s32") == "s32") for _ in "ab")
    count = 4 if op.name == "dp4a" else 2
    b = "b >> 16" if count == 2 and op.choice("lo", "hi") == "hi" else "b"
    return op.compute("u32", f"dot_product(a, {a_signed}, {b}, {b_signed}, {count}) + c", "u32", "u32", "u32")


def _byte_differences(op: Operation) -> str:
    """The one video instruction that CUDA's SIMD intrinsics still use."""
    op.choice("u32", "s32")
    a_signed, b_signed = (int(op.choice("u32", "s32") == "s32") for _ in "ab")
    summed = int(op.flag("add"))
    value = f"byte_differences(a, {a_signed}, b, {b_signed}, {summed})" + " + c" * summed
    return op.compute("u32", value, "u32", "u32", "u32")


TRANSLATORS: dict[str, Translator] = {
    **dict.fromkeys(["add", "sub", "addc", "subc"], _add),
    **dict.fromkeys(["mul", "mad", "madc", "mul24", "mad24"], _multiply),
    **dict.fromkeys(["div", "rem"], _divide),
    **dict.fromkeys(["min", "max"], _extreme),
    **dict.fromkeys(["dp4a", "dp2a"], _dot_product),
    "abs": _plain("T", "a < 0 ? -a : a", "T"),
    "neg": _plain("T", "-a", "T"),
    "sad": _plain("T", "c + (a < b ? b - a : a - b)", "T", "T", "T"),
    "and": _plain("T", "a & b", "T", "T"),
    "or": _plain("T", "a | b", "T", "T"),
    "xor": _plain("T", "a ^ b", "T", "T"),
    "not": _not,
    "cnot": _plain("T", "!a", "T"),
    "lop3": _plain("T", "look_up_bits(a, b, c, d)", "T", "T", "T", "u32"),
    "shl": _plain("T", "b < {bits} ? a << b : 0", "T", "u32"),
    "shr": _plain("T", "b < {bits} ? a >> b : {signed} ? a >> ({bits} - 1) : 0", "T", "u32"),
    "shf": _funnel_shift,
    "popc": _plain("u32", "__builtin_popcountll(a)", "T"),
    "clz": _plain("u32", "a ? __builtin_clzll(a) - (64 - {bits}) : {bits}", "T"),
    "brev": _plain("T", "reverse_bits(a) >> (64 - {bits})", "T"),
    "bfind": _find_top_bit,
    "fns": _plain("T", "nth_set_bit(a, b, c)", "T", "u32", "s32"),
    "bfe": _plain("T", "extract_field(a, b & 255, c & 255, {bits}, {signed})", "T", "u32", "u32"),
    "bfi": _plain("T", "insert_field(a, b, c & 255, d & 255)", "T", "T", "u32", "u32"),
    "szext": _extend,
    "bmsk": _bit_mask,
    "prmt": _permute,
    "vabsdiff4": _byte_differences,
}
