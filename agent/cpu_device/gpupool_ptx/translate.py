"""Turns a kernel, with the functions that it calls, into one C file."""

from collections.abc import Iterator

from gpupool_ptx import instructions
from gpupool_ptx.flow import Flow
from gpupool_ptx.instructions.control import function_name
from gpupool_ptx.operation import Operation
from gpupool_ptx.program import Program
from gpupool_ptx.syntax import Function, Label, Register, Variable
from gpupool_ptx.values import Values, c_type, register_name


def translate(program: Program) -> str:
    flow = Flow(program)
    functions = [Values(program, function) for function in program.functions if function.parse_body]
    lines = ['#include "prelude.h"', *(f"{_signature(values)};" for values in functions)]
    for values in functions:
        lines += _definition(values, flow)
    frame_bound = sum(map(_host_frame_bound, program.functions))
    entry = function_name(program.kernel)
    lines.append(f"EXPORTED const CompiledKernel gpupool_kernel = {{{entry}, {frame_bound}}};")
    return "\n".join([*lines, ""])


def _host_frame_bound(function: Function) -> int:
    """More than the C compiler can need for the function's frame, even with every register spilled."""
    buffers = sum(each.size + each.alignment for each in function.body.variables if each.space == "param")
    return 32 * len(function.body.registers) + buffers + 1024


def _formals(function: Function) -> list[Register | Variable]:
    return [] if function.is_kernel else function.body.results + function.body.parameters


def _signature(values: Values) -> str:
    """`top` is where free local memory starts; `site` is explained in Flow.sites."""
    buffers = "".join(f", u8 *{values.buffers[formal]}" for formal in _formals(values.function))
    return f"static void {function_name(values.function)}(Thread *thread, u64 top, u64 site{buffers})"


def _definition(values: Values, flow: Flow) -> Iterator[str]:
    function, body = values.function, values.function.body
    yield f"{_signature(values)} {{ // {function.name}"
    yield from _prologue(values)
    targets = {
        label.position
        for instruction in body.instructions
        for operand in instruction.operands
        if isinstance(operand, Label)
        for label in operand.choices or [operand]
    }
    for position, instruction in enumerate(body.instructions):
        label = f"L{position}: " if position in targets else ""
        guard = "" if instruction.guard is None else f"if ({values.read(instruction.guard, 'pred')}) "
        yield label + guard + instructions.translate(Operation(instruction, position, values, flow))
    yield f"L{len(body.instructions)}:;"
    for result in body.results:
        if copy := _own_copy(values, result):
            yield f"__builtin_memcpy({values.buffers[result]}, {copy}, {result.size});"
    yield "}"


def _prologue(values: Values) -> Iterator[str]:
    function, body = values.function, values.function.body
    # A copy that no store can alias, so that it stays in registers.
    yield "const Spaces spaces = thread->spaces;"
    yield f"const u64 frame = allocate_local(thread, &top, {values.frame.size}, {values.frame.alignment});"
    yield "bool carry = false;"
    for register in body.registers:
        yield f"{c_type(register.type)} {register_name(register)} = 0;"
    for variable in body.variables:
        if variable.space == "param":
            yield f"_Alignas({variable.alignment}) u8 {values.buffers[variable]}[{variable.size}];"
    if not function.is_kernel:
        yield "check_host_stack(thread);"
        for parameter in body.parameters:
            if copy := _own_copy(values, parameter):
                yield f"__builtin_memcpy({copy}, {values.buffers[parameter]}, {parameter.size});"


def _own_copy(values: Values, formal: Register | Variable) -> str | None:
    """Where the function keeps a parameter or result that it does not use in its caller's buffer."""
    if isinstance(formal, Register):
        return f"&{register_name(formal)}"
    return values.buffer(formal) if formal in values.frame.offsets else None
