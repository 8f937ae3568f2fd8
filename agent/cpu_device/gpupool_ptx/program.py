"""What one kernel needs of its module: the functions that it can reach, and where variables lie."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from gpupool_ptx.syntax import (
    Function,
    Group,
    Instruction,
    Module,
    Operand,
    Pointer,
    Register,
    Variable,
    align_up,
    leaves,
)


class Layout:
    """Variables laid end to end, each at its alignment."""

    def __init__(self, variables: Iterable[Variable]) -> None:
        self.offsets: dict[Variable, int] = {}
        self.size = 0
        self.alignment = 1
        for variable in variables:
            self.offsets[variable] = align_up(self.size, variable.alignment)
            self.size = self.offsets[variable] + variable.size
            self.alignment = max(self.alignment, variable.alignment)


def mentions(function: Function) -> Iterator[tuple[Instruction, Operand]]:
    for instruction in function.body.instructions:
        for operand in instruction.operands:
            for leaf in leaves(operand):
                yield instruction, leaf


def frame_layout(function: Function) -> Layout:
    """A call's local memory: its `.local` variables, and the parameters whose address it takes."""
    variables = [variable for variable in function.body.variables if variable.space == "local"]
    if not function.is_kernel:
        addressed = {leaf for each, leaf in mentions(function) if each.name not in ("ld", "st", "call")}
        variables += [formal for formal in function.results + function.parameters if formal in addressed]
    return Layout(variables)


def fits(call: Instruction, function: Function) -> bool:
    """Whether the call passes and expects what the function takes and returns."""

    def agree(actuals: Operand, formals: list[Variable]) -> bool:
        assert isinstance(actuals, Group)
        return len(actuals.items) == len(formals) and all(
            not isinstance(actual, Register | Variable) or actual.size == formal.size
            for actual, formal in zip(actuals.items, formals, strict=True)
        )

    results, _, arguments = call.operands
    return (
        not function.is_kernel and agree(results, function.results) and agree(arguments, function.parameters)
    )


class Linkage:
    """The facts about a module that all its kernels share."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.variables = Layout(
            each for each in module.variables.values() if each.space != "shared" and not each.external
        )

    def callees(self, call: Instruction) -> list[Function]:
        target = call.operands[1]
        if isinstance(target, Function):
            return [target]
        return [function for function in self._pointed_to if fits(call, function)]

    @cached_property
    def _pointed_to(self) -> list[Function]:
        functions = self.module.functions.values()
        found: set[Operand] = {
            leaf for function in functions for each, leaf in mentions(function) if each.name != "call"
        }
        for variable in self.module.variables.values():
            found.update(value.target for value in variable.initial if isinstance(value, Pointer))
        return [function for function in functions if function in found]


class Program:
    def __init__(self, linkage: Linkage, kernel: Function) -> None:
        self.linkage = linkage
        self.kernel = kernel
        self.parameters = Layout(kernel.parameters)
        self.frames = {function: frame_layout(function) for function in self._reachable()}
        self.shared = self._shared_layout()

    @property
    def functions(self) -> list[Function]:
        return list(self.frames)

    @property
    def local_size(self) -> int:
        """Enough local memory for any chain of calls without recursion."""
        own, *called = self.frames.values()
        return own.size + sum(frame.size + frame.alignment - 1 for frame in called)

    def _reachable(self) -> list[Function]:
        found, seen = [self.kernel], {self.kernel}
        for function in found:
            for instruction in function.body.instructions:
                if instruction.name == "call":
                    new = [callee for callee in self.linkage.callees(instruction) if callee not in seen]
                    found += new
                    seen.update(new)
        return found

    def _shared_layout(self) -> Layout:
        used = dict.fromkeys(
            leaf
            for function in self.functions
            for _, leaf in mentions(function)
            if isinstance(leaf, Variable) and leaf.space == "shared"
        )
        layout = Layout(variable for variable in used if not variable.external)
        # Every extern array starts where the launch's dynamic shared memory does.
        dynamic = [variable for variable in used if variable.external]
        layout.size = align_up(layout.size, max((variable.alignment for variable in dynamic), default=1))
        layout.offsets |= dict.fromkeys(dynamic, layout.size)
        return layout
