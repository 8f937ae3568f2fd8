"""Loads, stores, atomics and addresses. include/access.h checks each access."""

from gpupool_ptx.errors import InvalidPtxError
from gpupool_ptx.flow import STRONG, converges
from gpupool_ptx.instructions.convert import VECTORS
from gpupool_ptx.instructions.floating import finish, pack, unpack
from gpupool_ptx.instructions.warp import converge
from gpupool_ptx.operation import Operation, Translator, block, declare, items
from gpupool_ptx.syntax import TYPE_BITS, Location, Operand, Variable
from gpupool_ptx.values import HALVES, c_type, reinterpret

_SPACES = ("global", "const", "shared", "shared::cta", "local", "param", "param::entry", "param::func")
_SCOPES = ("cta", "gpu", "sys")
_CACHE_HINTS = ("weak", "nc", "ca", "cs", "lu", "wb")
_READ, _WRITE = "ACCESS_READ", "ACCESS_WRITE"


def _space(op: Operation) -> str | None:
    space = op.option(*_SPACES)
    return space and space.partition("::")[0]


def _operands_without_hints(op: Operation, count: int) -> list[Operand]:
    has_policy = op.flag("L2::cache_hint")
    op.modifiers = [
        each for each in op.modifiers if each not in _CACHE_HINTS and each[:4] not in ("L1::", "L2::")
    ]
    op.option(*_SCOPES)
    return op.operands(count + has_policy)[:count]


def _is_strong(op: Operation) -> bool:
    strong = False
    while op.option(*STRONG):
        strong = True
    return strong


def _pointer(op: Operation, space: str | None, location: Operand, size: int, access: str) -> str:
    """Declares `p`, the host's pointer to the bytes."""
    if not isinstance(location, Location):
        raise InvalidPtxError(f"{op.instruction.opcode} has no address")
    if isinstance(variable := location.base, Variable):
        if variable.space == "param":
            if not 0 <= location.offset <= variable.size - size:
                raise InvalidPtxError(f"an access lies outside the parameter {variable.name}")
            return f"u8 *p = {op.values.buffer(variable)} + {location.offset};"
        space = space or variable.space
    address = op.read(location, "u64")
    if space in ("shared", "local"):
        return f"u8 *p = at_{space}(thread, &spaces, {address}, {size});"
    window = op.values.window(space or "global")
    return f"u8 *p = at_generic(thread, &spaces, {window} + {address}, {size}, {access});"


def _transfer(op: Operation) -> str:
    is_load = op.name != "st"
    space, type_, strong = _space(op), op.type(), _is_strong(op)
    count = VECTORS.get(op.option(*VECTORS) or "", 1)
    first, second = _operands_without_hints(op, 2)
    location, registers = (second, items(first, count)) if is_load else (first, items(second, count))
    size, element = count * TYPE_BITS[type_] // 8, c_type(type_)
    steps = [_pointer(op, space, location, size, _READ if is_load else _WRITE)]
    if converges(op.instruction):
        steps.append(f"if (is_shared(&spaces, p)) {converge(op)};")
    # Threads on other cores must see a strong vector whole, so it goes through a copy.
    steps.append(f"{element} v[{count}];" if strong else f"{element} *v = ({element} *)p;")
    if is_load:
        steps += [f"load_whole(v, p, {size});"] * strong
        steps += [op.write(each, type_, f"v[{index}]") for index, each in enumerate(registers)]
    else:
        steps += [f"v[{i}] = {op.read(each, type_)};" for i, each in enumerate(registers) if each is not None]
        steps += [f"store_whole(p, v, {size});"] * strong
    return block(*steps)


# What replaces the old value `a`, given the operands b and c.
_UPDATES = {
    "add": "a + b",
    "and": "a & b",
    "or": "a | b",
    "xor": "a ^ b",
    "min": "a < b ? a : b",
    "max": "a > b ? a : b",
    "inc": "a >= b ? 0 : a + 1",
    "dec": "a == 0 || a > b ? b : a - 1",
    "exch": "b",
    "cas": "a == b ? c : a",
}


def _update(op: Operation, kind: str, type_: str, space: str | None) -> str:
    if type_ == "b128" or (type_ in HALVES and kind != "add"):
        raise op.unsupported()
    if type_ in HALVES:
        op.flag("noftz")
        lanes = zip(unpack("a", type_, False), unpack("b", type_, False), strict=True)
        return pack([finish(f"{a} + {b}", type_, None, None, False) for a, b in lanes])
    if (kind, type_) == ("add", "f32") and space != "shared":
        return "flush_f32(flush_f32(a) + flush_f32(b))"
    return _UPDATES[kind]


def _atomic(op: Operation) -> str:
    space, type_, kind = _space(op), op.type(), op.choice(*_UPDATES)
    op.option("relaxed", "acquire", "release", "acq_rel")  # All are sequentially consistent here.
    has_result = op.name == "atom"
    operands = _operands_without_hints(op, has_result + (3 if kind == "cas" else 2))
    result, location, *sources = operands if has_result else [None, *operands]
    word = f"u{TYPE_BITS[type_]}"
    new = reinterpret(f"({c_type(type_)})({_update(op, kind, type_, space)})", type_, word)
    return block(
        _pointer(op, space, location, TYPE_BITS[type_] // 8, _WRITE),
        declare([(type_, "0"), *((type_, op.read(each, type_)) for each in sources)]),
        f"{word} old = __atomic_load_n(({word} *)p, __ATOMIC_RELAXED);",
        f"do a = {reinterpret('old', word, type_)}; while (!EXCHANGE(({word} *)p, &old, {new}));",
        op.write(result, type_, "a"),
    )


def _convert_address(op: Operation) -> str:
    sign, type_ = "-" if op.flag("to") else "+", op.choice("u64")
    window = op.values.window(op.choice(*_SPACES).partition("::")[0])
    return op.compute(type_, f"a {sign} {window}", type_)


def _is_in_space(op: Operation) -> str:
    space = op.choice(*_SPACES).partition("::")[0]
    if space == "const":  # Constants lie among global variables, with no window of their own.
        raise op.unsupported()
    window = "PARAMETER_WINDOW" if space == "param" else op.values.window(space)
    return op.compute("pred", "is_global(a)" if space == "global" else f"a - {window} < WINDOW_SIZE", "u64")


def _fence(op: Operation) -> str:
    op.option("sc", "acq_rel", "acquire", "release")
    # One core runs all the threads of a block.
    return (
        "order_accesses();"
        if op.choice(*_SCOPES, "gl") == "cta"
        else "__atomic_thread_fence(__ATOMIC_SEQ_CST);"
    )


def _prefetch(op: Operation) -> str:
    op.modifiers.clear()
    return ";"


def _allocate(op: Operation) -> str:
    type_ = op.type()
    op.flag("local")
    result, size, *alignment = op.operands(3 if len(op.instruction.operands) == 3 else 2)
    aligned = op.read(alignment[0] if alignment else 8, "u64")
    return op.write(result, type_, f"allocate_local(thread, &top, {op.read(size, type_)}, {aligned})")


TRANSLATORS: dict[str, Translator] = {
    **dict.fromkeys(["ld", "ldu", "st"], _transfer),
    **dict.fromkeys(["atom", "red"], _atomic),
    **dict.fromkeys(["membar", "fence"], _fence),
    **dict.fromkeys(["prefetch", "prefetchu"], _prefetch),
    "cvta": _convert_address,
    "isspacep": _is_in_space,
    "alloca": _allocate,
    "stacksave": lambda op: op.compute(op.type(), "top"),
    "stackrestore": lambda op: f"top = {op.read(op.operands(1)[0], op.type())};",
}
