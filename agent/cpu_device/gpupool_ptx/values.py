"""C expressions for PTX operands. Each PTX type has a C type of the same size: see include/types.h."""

from gpupool_ptx.errors import InvalidPtxError, UnsupportedError
from gpupool_ptx.program import Program
from gpupool_ptx.syntax import (
    TYPE_BITS,
    Function,
    Location,
    Negated,
    Operand,
    Real,
    Register,
    Special,
    Variable,
)

REALS = ("f32", "f64")
HALVES = ("f16", "bf16", "f16x2", "bf16x2")

_CLOCK = "thread->services->nanoseconds()"
CLOCKS = {
    **dict.fromkeys(["%clock", "%clock64", "%globaltimer", "%globaltimer_lo"], _CLOCK),
    **dict.fromkeys(["%clock_hi", "%globaltimer_hi"], f"({_CLOCK} >> 32)"),
}
_SPECIALS = {
    **CLOCKS,
    **{
        f"%{name}.{axis}": f"thread->{name}.{axis}"
        for name in ("tid", "ntid", "ctaid", "nctaid")
        for axis in "xyz"
    },
    **{f"%{name}": f"thread->{name}" for name in ("smid", "nsmid", "gridid", "dynamic_smem_size")},
    "%total_smem_size": "spaces.shared_size",
    "%envreg1": "(thread->grid_workspace >> 32)",
    "%envreg2": "thread->grid_workspace",
    "%laneid": "lane_of(thread)",
    "%warpid": "(thread->rank / WARP_SIZE)",
    "%nwarpid": "MAX_WARPS",
    "%lanemask_eq": "(1u << lane_of(thread))",
    "%lanemask_lt": "((1u << lane_of(thread)) - 1)",
    "%lanemask_le": "((2u << lane_of(thread)) - 1)",
    "%lanemask_gt": "(~1u << lane_of(thread))",
    "%lanemask_ge": "(~0u << lane_of(thread))",
}
# Where each state space starts among generic addresses.
_WINDOWS = {"global": "0", "const": "ARENA_START", "shared": "SHARED_WINDOW", "local": "LOCAL_WINDOW"}


def c_type(type_: str) -> str:
    if type_ == "pred":
        return "bool"
    return type_ if type_ in REALS or type_[0] == "s" else f"u{TYPE_BITS[type_]}"


def register_name(register: Register) -> str:
    return f"r{register.number}"


def reinterpret(expression: str, source: str, target: str) -> str:
    """The same bits as another type. A narrower target truncates; a wider one extends as `source` does."""
    if c_type(source) == c_type(target):
        return expression
    bits = f"{source}_bits({expression})" if source in REALS else expression
    return f"as_{target}({bits})" if target in REALS else f"({c_type(target)}){bits}"


class Values:
    """Reads and writes the operands of one function."""

    def __init__(self, program: Program, function: Function) -> None:
        self.program = program
        self.function = function
        self.frame = program.frames[function]
        # Parameters are bytes outside any state space: the callee gets a pointer to the caller's.
        declared = function.body.results + function.body.parameters + function.body.variables
        self.buffers = {each: f"p{number}" for number, each in enumerate(declared)}

    def read(self, operand: Operand, type_: str) -> str:
        match operand:
            case Register():
                return reinterpret(register_name(operand), operand.type, type_)
            case int() if type_ in REALS:
                return f"({type_})({operand}.0)"
            case int():
                return f"({c_type(type_)}){operand % (1 << 64)}ull"
            case Real() if type_ in REALS:
                return f"({type_})as_{operand.type}({operand.bits}ull)"
            case Real():
                return self.read(operand.bits, type_)
            case Negated():
                return f"(!{self.read(operand.predicate, 'pred')})"
            case Special():
                if operand.name not in _SPECIALS:
                    raise UnsupportedError(f"the register {operand.name}")
                return f"({c_type(type_)}){_SPECIALS[operand.name]}"
            case Function():
                return self.read(operand.address, type_)
            case Variable():
                return f"({c_type(type_)})({self._address(operand)})"
            case Location():
                base, offset = self.read(operand.base, "u64"), self.read(operand.offset, "u64")
                return f"({c_type(type_)})({base} + {offset})"
        raise InvalidPtxError("an operand is not a value")

    def write(self, operand: Operand, type_: str, expression: str) -> str:
        if operand is None:
            return f"(void)({expression});"
        if not isinstance(operand, Register):
            raise InvalidPtxError("a result is not a register")
        value = reinterpret(f"({c_type(type_)})({expression})", type_, operand.type)
        return f"{register_name(operand)} = {value};"

    def window(self, space: str) -> str:
        if space == "param":
            return "PARAMETER_WINDOW" if self.function.is_kernel else "LOCAL_WINDOW"
        return _WINDOWS[space]

    def buffer(self, parameter: Variable) -> str:
        """A C pointer to the bytes of a `.param` variable."""
        if parameter in self.program.parameters.offsets:
            return f"(spaces.parameters + {self.program.parameters.offsets[parameter]})"
        if parameter in self.frame.offsets:
            return f"(spaces.local + frame + {self.frame.offsets[parameter]})"
        return self.buffers[parameter]

    def _address(self, variable: Variable) -> str:
        """In the variable's own state space."""
        program = self.program
        if variable in self.frame.offsets:
            return f"frame + {self.frame.offsets[variable]}"
        for layout in (program.shared, program.parameters):
            if variable in layout.offsets:
                return str(layout.offsets[variable])
        if variable in program.linkage.variables.offsets:
            offset = program.linkage.variables.offsets[variable]
            return f"spaces.variables + {offset} - {self.window(variable.space)}"
        raise UnsupportedError(
            f"the variable {variable.name}, which is not defined at the module's top level"
        )
