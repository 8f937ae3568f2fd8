"""One translator for each PTX instruction. Each returns a single C statement."""

from gpupool_ptx.instructions import compare, control, convert, floating, integer, memory, textures, warp
from gpupool_ptx.operation import Operation
from gpupool_ptx.values import HALVES, REALS

_TRANSLATORS = {
    **compare.TRANSLATORS,
    **control.TRANSLATORS,
    **convert.TRANSLATORS,
    **integer.TRANSLATORS,
    **memory.TRANSLATORS,
    **textures.TRANSLATORS,
    **warp.TRANSLATORS,
}
# Such names as `add` mean one thing for integers and another for floating point.
_FLOATING_TRANSLATORS = _TRANSLATORS | floating.TRANSLATORS


def translate(op: Operation) -> str:
    is_floating = any(modifier in REALS + HALVES for modifier in op.modifiers)
    translator = (_FLOATING_TRANSLATORS if is_floating else _TRANSLATORS).get(op.name)
    if translator is None:
        raise op.unsupported()
    statement = translator(op)
    if op.modifiers:
        raise op.unsupported()
    return statement
