"""Branches, calls, and the ways in which a thread ends."""

from gpupool_ptx.errors import InvalidPtxError, UnsupportedError
from gpupool_ptx.operation import Operation, Translator, block, items
from gpupool_ptx.program import fits
from gpupool_ptx.syntax import Function, Group, Label, Operand, Register, Variable
from gpupool_ptx.values import c_type, register_name

# The functions of include/system_calls.h, with the sizes of their results and parameters.
SYSTEM_CALLS = {
    "vprintf": [4, 8, 8],
    "__assertfail": [8, 8, 4, 8, 8],
    "malloc": [8, 8],
    "free": [8],
}


def function_name(function: Function) -> str:
    if function.parse_body:
        return f"function_{function.address}"
    if SYSTEM_CALLS.get(function.name) != [each.size for each in function.results + function.parameters]:
        raise UnsupportedError(f"the external function {function.name}")
    return f"system_{function.name.lstrip('_')}"


def _label(operand: Operand) -> Label:
    if not isinstance(operand, Label):
        raise InvalidPtxError("a branch has no label")
    return operand


def _jump(op: Operation, label: Label) -> str:
    if label.position > op.position:
        return f"goto L{label.position};"
    may_wait = op.flow.may_wait(op.values.function, label.position, op.position)
    return block(f"loop_again(thread, {int(may_wait)});", f"goto L{label.position};")


def _branch(op: Operation) -> str:
    op.flag("uni")
    return _jump(op, _label(op.operands(1)[0]))


def _switch(value: str, cases: dict[int, str]) -> str:
    arms = (f"case {number}: {statement} break;" for number, statement in cases.items())
    return f"switch ({value}) {block(*arms, 'default: fail(thread, FAULT_INVALID_PC);')}"


def _indexed_branch(op: Operation) -> str:
    op.choice("idx")
    op.flag("uni")
    index, table = op.operands(2)
    return _switch(
        op.read(index, "u32"), {i: _jump(op, label) for i, label in enumerate(_label(table).choices)}
    )


def _actual(op: Operation, operand: Operand, formal: Variable) -> str:
    """A pointer to the bytes of an argument or result."""
    if isinstance(operand, Variable) and operand.space == "param":
        return op.values.buffer(operand)
    if isinstance(operand, Register):
        return f"(u8 *)&{register_name(operand)}"
    return f"(u8 *)&({c_type(formal.type)}){{{op.read(operand, formal.type)}}}"


def _call_of(op: Operation, callee: Function) -> str:
    if not fits(op.instruction, callee):
        raise InvalidPtxError(f"a call does not match the parameters of {callee.name}")
    results, _, arguments = op.operands(3)
    assert isinstance(results, Group)
    actuals = results.items + items(arguments, len(callee.parameters))
    formals = callee.results + callee.parameters
    buffers = "".join(f", {_actual(op, *pair)}" for pair in zip(actuals, formals, strict=True))
    site = op.flow.sites(op.values.function)[op.position]
    return f"{function_name(callee)}(thread, top, site + {site}{buffers});"


def _call(op: Operation) -> str:
    op.flag("uni")
    target = op.instruction.operands[1]
    if isinstance(target, Function):
        # The fence keeps this a real call, so that endless recursion ends in an error as on a GPU.
        return block(_call_of(op, target), "order_accesses();")
    callees = op.values.program.linkage.callees(op.instruction)
    choice = _switch(op.read(target, "u64"), {callee.address: _call_of(op, callee) for callee in callees})
    return block(choice, "order_accesses();")


def _return(op: Operation) -> str:
    op.flag("uni")
    if op.name == "exit" and not op.values.function.is_kernel:
        return "thread->services->exit(thread);"
    return f"goto L{len(op.values.function.body.instructions)};"


def _sleep(op: Operation) -> str:
    return f"sleep_for(thread, {op.read(op.operands(1)[0], op.choice('u32'))});"


TRANSLATORS: dict[str, Translator] = {
    "bra": _branch,
    "brx": _indexed_branch,
    "call": _call,
    **dict.fromkeys(["ret", "exit"], _return),
    **dict.fromkeys(["trap", "brkpt"], lambda _: "fail(thread, FAULT_TRAP);"),
    "nanosleep": _sleep,
}
