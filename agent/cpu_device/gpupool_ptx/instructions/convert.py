"""Moves and conversions."""

from gpupool_ptx.instructions.floating import finish, numbers, pack, working_type
from gpupool_ptx.operation import ROUNDINGS, Operation, Translator, block, declare, evaluate, items
from gpupool_ptx.syntax import TYPE_BITS, Group
from gpupool_ptx.values import HALVES, REALS, c_type

VECTORS = {"v2": 2, "v4": 4, "v8": 8}
_FLOATS = REALS + HALVES
_TO_WHOLE = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}


def _move(op: Operation) -> str:
    type_ = op.type()
    result, source = op.operands(2)
    if vector := op.option(*VECTORS):
        count = VECTORS[vector]
        copy = (
            f"{c_type(type_)} v[] = {{{', '.join(op.read(each, type_) for each in items(source, count))}}};"
        )
        return block(copy, *(op.write(each, type_, f"v[{i}]") for i, each in enumerate(items(result, count))))
    group = source if isinstance(source, Group) else result
    if not isinstance(group, Group):
        return op.write(result, type_, op.read(source, type_))
    bits = TYPE_BITS[type_] // max(len(group.items), 1)
    part = f"b{bits}"
    if part not in TYPE_BITS:
        raise op.unsupported()
    if group is source:
        parts = (
            f"({c_type(type_)}){op.read(each, part)} << {i * bits}" for i, each in enumerate(group.items)
        )
        return op.write(result, type_, " | ".join(parts))
    writes = (op.write(each, part, f"a >> {i * bits}") for i, each in enumerate(group.items))
    return block(declare([(type_, op.read(source, type_))]), *writes)


def _convert(op: Operation) -> str:
    target, source = op.type(), op.type()
    if target in _FLOATS:
        return _to_float(op, target, source)
    bits, signed = TYPE_BITS[target], int(target[0] == "s")
    saturate = op.flag("sat")
    if source not in _FLOATS:
        return op.compute(target, f"saturate(a, {bits}, {signed})" if saturate else "a", source)
    result, operand = op.operands(2)
    value = numbers(op, operand, source, op.flag("ftz") and source == "f32")[0]
    whole = f"__builtin_{_TO_WHOLE[op.choice(*_TO_WHOLE)]}({value})"
    for_nan = 1 << (bits - 1) if source == "f64" or bits == 64 else 0
    return op.write(result, target, f"to_integer({whole}, {bits}, {signed}, {for_nan}ull)")


def _to_float(op: Operation, target: str, source: str) -> str:
    rounding, whole = op.option(*ROUNDINGS), op.option(*_TO_WHOLE)
    limit, flush = op.option("sat", "relu"), op.flag("ftz")
    result, *operands = op.operands(3 if target.endswith("x2") else 2)
    lanes = []
    for operand in reversed(operands):  # The first one makes the upper half.
        value = numbers(op, operand, source, flush and source == "f32")[0]
        expression = f"__builtin_{_TO_WHOLE[whole]}(a)" if whole else "a"
        if target in HALVES and source in ("s64", "u64"):
            expression = "integer_to_odd(a)"
        statements = evaluate(working_type(target), expression, [(working_type(source), value)], rounding)
        lane = finish("result", target, rounding, limit, flush and target == "f32")
        lanes.append(f"({block(statements, f'{lane};')})")
    return op.write(result, target, pack(lanes))


TRANSLATORS: dict[str, Translator] = {"mov": _move, "cvt": _convert}
