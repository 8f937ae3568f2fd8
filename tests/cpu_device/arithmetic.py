"""Exact arithmetic, for working out what an instruction should give."""

import math
from fractions import Fraction

FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}  # exponent and fraction bits


def width(type_):
    return 1 + sum(FORMATS[type_]) if type_ in FORMATS else int(type_[1:])


def decode(bits, type_):
    """The integer, or the finite floating-point number as a fraction."""
    sign = bits >> (width(type_) - 1) & 1
    if type_ not in FORMATS:
        return bits % 2 ** width(type_) - (2 ** width(type_) if sign and type_[0] == "s" else 0)
    exponent_bits, fraction_bits = FORMATS[type_]
    exponent, digits = divmod(bits % 2 ** (width(type_) - 1), 2**fraction_bits)
    scale = Fraction(2) ** (max(exponent, 1) - (2 ** (exponent_bits - 1) - 1) - fraction_bits)
    return (-1) ** sign * (digits + (2**fraction_bits if exponent else 0)) * scale


def to_whole(value, mode):
    return {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}[mode](value)


def encode(value, type_, mode="rn"):
    if type_ not in FORMATS:
        return int(value) % 2 ** width(type_)
    exponent_bits, fraction_bits = FORMATS[type_]
    value, lowest = Fraction(value), 2 - 2 ** (exponent_bits - 1)
    if not value:
        return 0
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    exponent = max(exponent - (abs(value) < Fraction(2) ** exponent), lowest)
    digits = abs(to_whole(value / Fraction(2) ** (exponent - fraction_bits), mode))
    infinity = (2**exponent_bits - 1) << fraction_bits
    largest = infinity if mode in ("rn", "rm" if value < 0 else "rp") else infinity - 1
    return (value < 0) << (width(type_) - 1) | min(((exponent - lowest) << fraction_bits) + digits, largest)


def square_root(value):
    """Close enough to round as the true root does."""
    scale = 2**1200
    whole = math.isqrt(math.floor(value * scale * scale))
    root = Fraction(whole, scale)
    return root if root * root == value else root + Fraction(1, 2 * scale)


def clamp(value, type_):
    signed = type_[0] == "s"
    limit = 2 ** (width(type_) - signed)
    return max(-limit * signed, min(value, limit - 1))
