"""Barriers, and the instructions in which the lanes of a warp meet. See include/warp.h."""

from gpupool_ptx.operation import Operation, Translator, block, declare, two_results

# Over `a`, the number of true votes in its low half and the number of voters in its high half.
_BARRIER_REDUCTIONS = {"popc": "(u32)a", "and": "(u32)a == a >> 32", "or": "(u32)a != 0"}
# Over `a`, the lanes that agree in its low half and the lanes that took part in its high half.
_VOTES = {
    "ballot": "(u32)a",
    "all": "(u32)a == a >> 32",
    "any": "(u32)a != 0",
    "uni": "(u32)a == 0 || (u32)a == a >> 32",
}


def converge(op: Operation) -> str:
    return f"thread->services->converge(thread, site + {op.flow.sites(op.values.function)[op.position]})"


def _meet(kind: str, mask: str, value: str) -> str:
    return f"thread->services->meet(thread, MEET_{kind}, {mask}, {value}, 0)"


def _barrier(op: Operation) -> str:
    op.flag("cta")
    op.flag("aligned")
    mode = op.choice("sync", "arrive", "red")
    if op.flag("warp"):
        return f"{_meet('BALLOT', op.read(op.operands(1)[0], 'u32'), '0')};"
    fewest = 3 if mode == "red" else 1
    operands = op.operands(fewest + (len(op.instruction.operands) > fewest))
    number, count = [*(operands[1:-1] if mode == "red" else operands), 0][:2]
    vote = op.read(operands[-1], "pred") if mode == "red" else "false"
    arguments = f"{op.read(number, 'u32')}, {op.read(count, 'u32')}, {int(mode != 'arrive')}, {vote}"
    call = f"thread->services->barrier(thread, {arguments})"
    if mode != "red":
        return f"{call};"
    reduction = _BARRIER_REDUCTIONS[op.choice(*_BARRIER_REDUCTIONS)]
    return block(declare([("u64", call)]), op.write(operands[0], op.type(), reduction))


def _shuffle(op: Operation) -> str:
    op.choice("sync")
    mode, type_ = op.choice("up", "down", "bfly", "idx"), op.choice("b32")
    results, *sources = op.operands(5)
    value, in_range = two_results(results)
    call = f"shuffle(thread, SHUFFLE_{mode.upper()}, {', '.join(op.read(each, type_) for each in sources)})"
    return block(declare([("u64", call)]), op.write(value, type_, "a"), op.write(in_range, "pred", "a >> 32"))


def _vote(op: Operation) -> str:
    op.choice("sync")
    result, predicate, mask = op.operands(3)
    ballot = _meet("BALLOT", op.read(mask, "u32"), op.read(predicate, "pred"))
    return block(declare([("u64", ballot)]), op.write(result, op.type(), _VOTES[op.choice(*_VOTES)]))


def _match(op: Operation) -> str:
    op.choice("sync")
    results, value, mask = op.operands(3)
    matches = declare(
        [("u64", _meet("MATCH", op.read(mask, "u32"), op.read(value, op.choice("b32", "b64"))))]
    )
    if op.choice("any", "all") == "any":
        return block(matches, op.write(results, "b32", "a"))
    lanes, same = two_results(results)
    unanimous = _VOTES["all"]
    return block(matches, op.write(lanes, "b32", f"{unanimous} ? a : 0"), op.write(same, "pred", unanimous))


def _reduce(op: Operation) -> str:
    op.choice("sync")
    kind, type_ = op.choice("add", "min", "max", "and", "or", "xor"), op.choice("u32", "s32", "b32")
    return op.compute(type_, _meet(kind.upper(), "b", "(s64)a"), type_, "u32")


TRANSLATORS: dict[str, Translator] = {
    **dict.fromkeys(["bar", "barrier"], _barrier),
    "shfl": _shuffle,
    "vote": _vote,
    "match": _match,
    "redux": _reduce,
    "activemask": lambda op: op.compute(op.choice("b32"), converge(op)),
}
