"""Single instructions, against exact arithmetic and against known answers at the edges."""

import operator
import random
from collections.abc import Callable
from typing import NamedTuple

import pytest

from tests.cpu_device.arithmetic import FORMATS, clamp, decode, encode, square_root, to_whole, width

SAMPLES = 128
MODES = ["rn", "rz", "rm", "rp"]


class Case(NamedTuple):
    code: str  # an opcode, or PTX that sets d from a, b and c
    types: str  # of the result, then of each source
    expected: Callable | dict  # the exact result, or the result's bits for some sources' bits
    mode: str = "rn"


def field(value, start, count, type_):
    return decode(value >> start, f"{type_[0]}{count}") if count else 0


def permute(a, b, selector):
    def pick(nibble):
        byte = (b << 32 | a) >> 8 * (nibble & 7) & 255
        return byte if nibble < 8 else 255 * (byte >> 7)

    return sum(pick(selector >> 4 * i & 15) << 8 * i for i in range(4))


def integer_cases(t):
    bits, wide = width(t), f"{t[0]}{2 * width(t)}"
    two, three = f"{t} {t} {t}", f"{t} {t} {t} {t}"
    for name, exact in {"add": operator.add, "sub": operator.sub, "mul.lo": operator.mul}.items():
        yield Case(f"{name}.{t}", two, exact)
    yield Case(f"min.{t}", two, min)
    yield Case(f"max.{t}", two, max)
    yield Case(f"mul.hi.{t}", two, lambda a, b: a * b >> bits)
    yield Case(f"mad.hi.{t}", three, lambda a, b, c: (a * b >> bits) + c)
    yield Case(f"sad.{t}", three, lambda a, b, c: abs(a - b) + c)
    yield Case(f"div.{t}", two, lambda a, b: abs(a) // abs(b) * (1 if a * b > 0 else -1) if b else None)
    yield Case(f"rem.{t}", two, lambda a, b: abs(a) % abs(b) * (1 if a > 0 else -1) if b else None)
    yield Case(f"shr.{t}", f"{t} {t} u32", lambda a, b: a >> min(b, bits))
    yield Case(f"set.lt.u32.{t}", f"u32 {t} {t}", lambda a, b: -(a < b))
    yield Case(f"cvt.s64.{t}", f"s64 {t}", lambda a: a)
    if bits < 64:
        yield Case(f"mad.wide.{t}", f"{wide} {t} {t} {wide}", lambda a, b, c: a * b + c)
    if bits > 16:
        yield Case(f"cvt.sat.s16.{t}", f"s16 {t}", lambda a: clamp(a, "s16"))
        yield Case(f"bfind.{t}", f"u32 {t}", lambda a: max(a, ~a).bit_length() - 1)
        yield Case(
            f"and.b32 b, b, 127; and.b32 c, c, 127; bfe.{t} d, a, b, c;",
            f"{t} {t} u32 u32",
            lambda a, b, c: field(a, b % 128, c % 128, t),
        )


def bit_cases(t):
    bits = width(t)
    yield Case(f"shl.{t}", f"{t} {t} u32", lambda a, b: a << min(b, bits))
    yield Case(f"popc.{t}", f"u32 {t}", int.bit_count)
    yield Case(f"clz.{t}", f"u32 {t}", lambda a: bits - a.bit_length())
    yield Case(f"brev.{t}", f"{t} {t}", lambda a: int(f"{a:0{bits}b}"[::-1], 2))
    yield Case(f"cnot.{t}", f"{t} {t}", operator.not_)
    yield Case(
        f"bfi.{t} d, a, b, 24, 12;", f"{t} {t} {t}", lambda a, b: b & ~(0xFFF << 24) | (a & 0xFFF) << 24
    )


def float_cases(t, mode):
    def nonzero(exact):  # The sign of an exact zero is among the known answers.
        return lambda *sources: exact(*sources) or None

    half = width(t) == 16
    if not half or mode == "rn":
        for name, exact in {"add": operator.add, "sub": operator.sub, "mul": operator.mul}.items():
            yield Case(f"{name}.{mode}.{t}", f"{t} {t} {t}", nonzero(exact), mode)
        yield Case(f"fma.{mode}.{t}", f"{t} {t} {t} {t}", nonzero(lambda a, b, c: a * b + c), mode)
    if not half:
        yield Case(f"div.{mode}.{t}", f"{t} {t} {t}", operator.truediv, mode)
        yield Case(f"rcp.{mode}.{t}", f"{t} {t}", lambda a: 1 / a, mode)
        yield Case(f"sqrt.{mode}.{t}", f"{t} {t}", lambda a: square_root(a) if a > 0 else None, mode)
        yield Case(f"cvt.{mode}i.{t}.{t}", f"{t} {t}", nonzero(lambda a: to_whole(a, mode)))
    for other in ("s32", "u64"):
        yield Case(f"cvt.{mode}.{t}.{other}", f"{t} {other}", lambda a: a, mode)
        yield Case(
            f"cvt.{mode}i.{other}.{t}", f"{other} {t}", lambda a, to=other: clamp(to_whole(a, mode), to)
        )
    if t != "f64":
        wider = "f32" if half else "f64"
        yield Case(f"cvt.{mode}.{t}.{wider}", f"{t} {wider}", lambda a: a, mode)


def low_24(value):
    return decode(value, "s24")


def parts(value, type_):
    return [decode(value >> shift, type_) for shift in range(0, 32, width(type_))]


ONE, TWO, INFINITY, NAN, MINUS, TINY = 0x3F800000, 0x40000000, 0x7F800000, 0x7FFFFFFF, 0x80000000, 1
F2, F3, B3, B4 = "f32 f32", "f32 f32 f32", "b32 b32 b32", "b32 b32 b32 b32"
CASES = [
    *(case for t in ("u16", "s16", "u32", "s32", "u64", "s64") for case in integer_cases(t)),
    *(case for t in ("b32", "b64") for case in bit_cases(t)),
    *(case for t in FORMATS for mode in MODES for case in float_cases(t, mode)),
    Case("abs.s32", "s32 s32", abs),
    Case("add.sat.s32", "s32 s32 s32", lambda a, b: clamp(a + b, "s32")),
    Case("sub.sat.s32", "s32 s32 s32", lambda a, b: clamp(a - b, "s32")),
    Case("mul24.lo.s32", "s32 s32 s32", lambda a, b: low_24(a) * low_24(b)),
    Case("mul24.hi.u32", B3, lambda a, b: (a % 2**24) * (b % 2**24) >> 16),
    Case("add.cc.u32 a, a, b; addc.u32 d, c, 0;", B4, lambda a, b, c: c + (a + b >> 32)),
    Case("sub.cc.u64 a, a, b; subc.u64 d, c, 0;", "u64 u64 u64 u64", lambda a, b, c: c - (a < b)),
    Case("sub.cc.u32 a, a, b; addc.u32 d, 0, 0;", B3, operator.ge),
    Case("mad.lo.cc.u32 c, a, b, c; madc.hi.u32 d, a, b, 0;", B4, lambda a, b, c: a * b + c >> 32),
    Case("shf.l.wrap.b32", B4, lambda a, b, c: (b << 32 | a) << c % 32 >> 32),
    Case("shf.r.clamp.b32", B4, lambda a, b, c: (b << 32 | a) >> min(c, 32)),
    Case("prmt.b32", B4, permute),
    Case("prmt.b32.f4e", B4, lambda a, b, c: (b << 32 | a) >> 8 * (c % 4)),
    Case("lop3.b32 d, a, b, c, (0xF0 & 0xCC) ^ ~0xAA & 255;", B4, lambda a, b, c: (a & b) ^ ~c),
    Case("szext.wrap.s32", B3, lambda a, b: decode(a, f"s{b % 32}") if b % 32 else 0),
    Case("bmsk.wrap.b32", B3, lambda a, b: 2 ** (b % 32) - 1 << a % 32),
    Case("dp4a.s32.u32", B4, lambda a, b, c: c + sum(map(operator.mul, parts(a, "s8"), parts(b, "u8")))),
    Case(
        "dp2a.hi.u32.s32", B4, lambda a, b, c: c + sum(map(operator.mul, parts(a, "u16"), parts(b, "s8")[2:]))
    ),
    Case("vabsdiff4.u32.u32.u32", B4, {(0x01FF1080, 0x03001000, 7): 0x02FF0080}),
    Case("vabsdiff4.u32.s32.s32.add", B4, {(0x01FF1080, 0x03001000, 7): 2 + 1 + 128 + 7}),
    Case("add.s16x2", B3, {(0x0001FFFF, 0x00020002): 0x00030001}),
    Case("max.u16x2", B3, {(0x0001FFFF, 0x00020002): 0x0002FFFF}),
    Case("min.relu.s16x2", B3, {(0x0001FFFF, 0x00020002): 0x00010000}),
    Case("fns.b32", B4, {(0xAAAAAAAA, 3, 1): 3, (0xAAAAAAAA, 2, 2): 5, (0xAAAAAAAA, 2, 2**32 - 1): 1}),
    Case("slct.u32.s32", "u32 u32 u32 s32", lambda a, b, c: a if c >= 0 else b),
    Case("cvt.s32.s8", "s32 s32", lambda a: decode(a, "s8")),
    Case("mov.b64 d, {a, b};", "b64 b32 b32", lambda a, b: b << 32 | a),
    Case("mov.b64 {_, d}, a;", "b32 b64", lambda a: a >> 32),
    Case(
        ".reg .pred p, q; setp.ne.u32 p, c, 0; setp.lt.and.u32 p|q, a, b, !p; "
        "selp.u32 d, 1, 0, p; @q mov.u32 d, 2;",
        B4,
        lambda a, b, c: 0 if c else 1 if a < b else 2,
    ),
    Case(
        "and.b32 a, a, 1; mov.b32 d, 7; T: .branchtargets A, B; brx.idx a, T; A: add.u32 d, d, 2; B:",
        "b32 b32",
        lambda a: 7 if a % 2 else 9,
    ),
    Case("cvt.f32.f16", "f32 f16", lambda a: a),
    Case("cvt.f64.f32", "f64 f32", lambda a: a),
    Case("add.sat.f32", F3, lambda a, b: max(0, min(a + b, 1))),
    Case("max.f64", "f64 f64 f64", max),
    Case("copysign.f32", F3, lambda a, b: abs(b) if a > 0 else -abs(b)),
    Case("min.f32", F3, {(NAN, ONE): ONE, (ONE, NAN): ONE, (0, MINUS): MINUS, (MINUS, 0): MINUS}),
    Case("max.NaN.f32", F3, {(NAN, ONE): NAN, (ONE, TWO): TWO, (MINUS, 0): 0}),
    Case("sub.rm.f32", F3, {(ONE, ONE): MINUS}),
    Case("add.ftz.f32", F3, {(TINY, TINY): 0, (0x00800001, MINUS | 0x00800000): 0}),
    Case("mul.sat.f32", F3, {(INFINITY, 0): 0, (TWO, TWO): ONE}),
    Case("div.rn.f32 d, a, b; add.f32 d, d, 0f00000000;", F3, {(0, 0): NAN, (ONE, 0): INFINITY}),
    Case("ex2.approx.ftz.f32", F2, {(0,): ONE, (MINUS | INFINITY,): 0, (INFINITY,): INFINITY}),
    Case("set.ne.u32.f32", "u32 f32 f32", {(NAN, ONE): 0, (ONE, TWO): 2**32 - 1}),
    Case("set.ltu.f32.f32", F3, {(NAN, ONE): ONE, (TWO, ONE): 0}),
    Case("cvt.rzi.s32.f32 d, a;", "s32 f32", {(NAN,): 0, (INFINITY,): 2**31 - 1, (MINUS | INFINITY,): 2**31}),
    Case("cvt.rzi.s64.f32", "s64 f32", {(NAN,): 2**63}),
    Case("cvt.rn.f16.f32 d, a;", "f16 f32", {(NAN,): 0x7FFF, (INFINITY,): 0x7C00, (MINUS,): 0x8000}),
    Case("cvt.rn.relu.f16x2.f32", "b32 f32 f32", {(ONE, TWO): 0x3C004000, (ONE, MINUS | TWO): 0x3C000000}),
    Case("set.gt.f16x2.f16x2", B3, {(0x40003C00, 0x3C004000): 0x3C000000}),
    # 3 * 1.0078125 lies halfway between two bf16 values; the tiny addend decides.
    Case(
        "fma.rn.bf16 d, a, b, c;",
        "bf16 " * 4,
        {(0x4040, 0x3F81, 0x8080): 0x4041, (0x4040, 0x3F81, 0): 0x4042},
    ),
    Case(
        ".reg .pred p; testp.subnormal.f32 p, a; selp.u32 d, 1, 0, p;", F2, {(TINY,): 1, (0,): 0, (ONE,): 0}
    ),
]


def sample(type_, chance):
    """The bits of an integer, or of a finite number other than zero; often one near an edge."""
    bits = width(type_)
    if type_ not in FORMATS:
        edge = chance.choice([0, 2 ** (bits - 1), 2**bits]) + chance.randrange(-2, 2)
        return (
            chance.choice([edge, chance.randrange(70), chance.getrandbits(bits), chance.getrandbits(bits)])
            % 2**bits
        )
    exponent_bits, fraction_bits = FORMATS[type_]
    middle, top = 2 ** (exponent_bits - 1), 2**exponent_bits - 2
    exponent = chance.choice(
        [0, top, chance.randrange(top), *(middle + chance.randint(-n, n) for n in (2, 2, 14, 70))]
    )
    digits = chance.getrandbits(fraction_bits) & -(1 << chance.choice([0, chance.randrange(fraction_bits)]))
    return chance.getrandbits(1) << (bits - 1) | (max(0, min(exponent, top)) << fraction_bits | digits or 1)


def answers(case):
    if isinstance(case.expected, dict):
        return case.expected
    result, *types = case.types.split()
    chance = random.Random(case.code)
    sources = [tuple(sample(type_, chance) for type_ in types) for _ in range(SAMPLES)]
    exact = {bits: case.expected(*map(decode, bits, types)) for bits in sources}
    return {bits: encode(value, result, case.mode) for bits, value in exact.items() if value is not None}


def statement(case, number):
    """Runs the case on this thread's row, which has four words: the result and the sources."""
    result, *sources = registers = list(zip("dabc", map(width, case.types.split()), strict=False))
    row = number * SAMPLES * 32
    code = case.code if " " in case.code else f"{case.code} {', '.join(name for name, _ in registers)};"
    return "\n".join(
        [
            "{",
            *(f".reg .b{bits} {name};" for name, bits in registers),
            *(f"ld.b{bits} {name}, [rows + {row + 8 * i}];" for i, (name, bits) in enumerate(sources, 1)),
            code,
            f"st.b{result[1]} [rows + {row}], d;",
            "}",
        ]
    )


def ptx():
    return f""".version 8.0
    .target sm_90
    .address_size 64
    .entry run(.param .u64 start) {{
        .reg .u64 rows;
        .reg .u32 thread;
        ld.param.u64 rows, [start];
        mov.u32 thread, %tid.x;
        mad.wide.u32 rows, thread, 32, rows;
        {"".join(statement(case, number) for number, case in enumerate(CASES))}
    }}"""


@pytest.fixture(scope="module")
def outcomes(shared_device):
    """For each case, what should come of some sources and what did. One kernel runs them all."""
    expected = [answers(case) for case in CASES]
    rows = [[0, *sources, 0, 0][:4] for each in expected for sources in [*each, *[(0,)] * SAMPLES][:SAMPLES]]
    table = shared_device.array("Q", [word for row in rows for word in row])
    shared_device.load(ptx().encode()).run("run", table, block=SAMPLES)
    results = shared_device.read(table)[::4]
    return [(each, dict(zip(each, results[i * SAMPLES :], strict=False))) for i, each in enumerate(expected)]


@pytest.mark.parametrize("number", range(len(CASES)), ids=[case.code for case in CASES])
def test_instruction(outcomes, number):
    expected, actual = outcomes[number]
    assert expected
    assert actual == expected
