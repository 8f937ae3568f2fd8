"""One instruction on its way to C."""

from collections.abc import Callable, Sequence

from gpupool_ptx.errors import InvalidPtxError, UnsupportedError
from gpupool_ptx.flow import Flow
from gpupool_ptx.syntax import TYPE_BITS, Group, Instruction, Operand
from gpupool_ptx.values import Values, c_type

ROUNDINGS = {"rn": "TO_NEAREST", "rz": "TO_ZERO", "rm": "DOWNWARD", "rp": "UPWARD"}


class Operation:
    """A translator takes each modifier that it honours. One left over refuses the instruction."""

    def __init__(self, instruction: Instruction, position: int, values: Values, flow: Flow) -> None:
        self.instruction = instruction
        self.position = position
        self.values = values
        self.flow = flow
        self.name, *self.modifiers = instruction.opcode.split(".")
        self.read = values.read
        self.write = values.write

    def unsupported(self) -> UnsupportedError:
        return UnsupportedError(f"the instruction {self.instruction.opcode}")

    def option(self, *names: str) -> str | None:
        """Takes the first modifier that is one of `names`."""
        found = next((modifier for modifier in self.modifiers if modifier in names), None)
        if found:
            self.modifiers.remove(found)
        return found

    def flag(self, name: str) -> bool:
        return self.option(name) is not None

    def choice(self, *names: str) -> str:
        if found := self.option(*names):
            return found
        raise self.unsupported()

    def type(self) -> str:
        return self.choice(*TYPE_BITS)

    def operands(self, count: int) -> list[Operand]:
        if len(self.instruction.operands) != count:
            raise self.unsupported()
        return self.instruction.operands

    def compute(self, result_type: str, expression: str, *source_types: str) -> str:
        """Sets the first operand to `expression`, in which the other operands are a, b, c and d."""
        result, *sources = self.operands(1 + len(source_types))
        inputs = [(type_, self.read(each, type_)) for each, type_ in zip(sources, source_types, strict=True)]
        return block(declare(inputs), self.write(result, result_type, expression))


Translator = Callable[[Operation], str]


def block(*statements: str) -> str:
    return f"{{ {' '.join(statements)} }}"


def declare(inputs: Sequence[tuple[str, str]]) -> str:
    """Declares a, b, c and d, from a type and a value each."""
    return " ".join(
        f"{c_type(type_)} {name} = {value};" for name, (type_, value) in zip("abcd", inputs, strict=False)
    )


def evaluate(type_: str, expression: str, inputs: Sequence[tuple[str, str]], rounding: str | None) -> str:
    """Declares `result`: the value of `expression` over `inputs`, under a rounding mode."""
    result = f"{c_type(type_)} result = {expression};"
    if rounding in (None, "rn"):
        return f"{declare(inputs)} {result}"
    pins = " ".join(f"PIN({name});" for name in "abcd"[: len(inputs)])
    rounded = f"set_rounding({ROUNDINGS[rounding]}); {pins} {result} PIN(result); set_rounding(TO_NEAREST);"
    return f"{declare(inputs)} {rounded}"


def items(operand: Operand, count: int) -> tuple[Operand, ...]:
    found = operand.items if isinstance(operand, Group) else (operand,)
    if len(found) != count:
        raise InvalidPtxError(f"a vector does not have {count} elements")
    return found


def two_results(operand: Operand) -> tuple[Operand, ...]:
    """The halves of `a|b`, whose second is optional."""
    return items(operand, 2) if isinstance(operand, Group) else (operand, None)
