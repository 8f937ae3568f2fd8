"""Finds where a thread must let the others of its block run: in loops, and where a warp reconverges."""

from itertools import accumulate

from gpupool_ptx.program import Program
from gpupool_ptx.syntax import Function, Instruction, Special
from gpupool_ptx.values import CLOCKS

# Modifiers of an access that may be meant to see, or be seen by, another thread.
STRONG = ("volatile", "relaxed", "acquire", "release", "mmio", "cg", "cv", "wt")
_MAX_SITES = 1 << 24


def converges(instruction: Instruction) -> bool:
    """Whether the lanes of a warp should get here together.

    Older programs exchange values through volatile shared memory and count on a warp running in step.
    """
    modifiers = instruction.opcode.split(".")
    return instruction.name == "activemask" or ("volatile" in modifiers and "global" not in modifiers)


def _polls(instruction: Instruction) -> bool:
    if instruction.name == "ld":
        return any(modifier in STRONG for modifier in instruction.opcode.split("."))
    return instruction.name in ("atom", "membar", "fence", "nanosleep") or any(
        isinstance(operand, Special) and operand.name in CLOCKS for operand in instruction.operands
    )


class Flow:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._sites: dict[Function, list[int]] = {}
        anywhere = any(_polls(each) for function in program.functions for each in function.body.instructions)
        self._polls_before = {
            function: list(
                accumulate(
                    (
                        _polls(each) or (anywhere and each.name == "call")
                        for each in function.body.instructions
                    ),
                    initial=0,
                )
            )
            for function in program.functions
        }

    def may_wait(self, function: Function, start: int, end: int) -> bool:
        """Whether a loop over these instructions may be waiting for another thread, or for time to pass."""
        return self._polls_before[function][end] > self._polls_before[function][start]

    def sites(self, function: Function) -> list[int]:
        """For each position, the points of convergence before it, as if every call were inlined.

        Added up along a chain of calls, they order the lanes of a warp as a GPU's program counter does.
        """
        if function not in self._sites:
            self._sites[function] = [0]  # what a recursive call sees
            self._sites[function] = list(
                accumulate(map(self._site_count, function.body.instructions), initial=0)
            )
        return self._sites[function]

    def _site_count(self, instruction: Instruction) -> int:
        if instruction.name != "call":
            return converges(instruction)
        callees = self._program.linkage.callees(instruction)
        return min(max((self.sites(callee)[-1] for callee in callees), default=0), _MAX_SITES)
