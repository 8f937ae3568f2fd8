"""Textures and surfaces. The driver does the work, in its arrays/ folder."""

from gpupool_ptx.instructions.convert import VECTORS
from gpupool_ptx.operation import Operation, Translator, block, items
from gpupool_ptx.syntax import TYPE_BITS, Group, Operand
from gpupool_ptx.values import c_type, reinterpret

# The number of coordinates. A layered geometry has its layer's number before them.
_AXES = {"1d": 1, "2d": 2, "3d": 3, "a1d": 1, "a2d": 2, "cube": 3, "acube": 3}
_CHANNELS = ("r", "g", "b", "a")
_QUERIES = {
    "width": "QUERY_WIDTH",
    "height": "QUERY_HEIGHT",
    "depth": "QUERY_DEPTH",
    "array_size": "QUERY_LAYERS",
    "num_mipmap_levels": "QUERY_LEVELS",
}


def _elements(operand: Operand) -> tuple[Operand, ...]:
    return operand.items if isinstance(operand, Group) else (operand,)


def _vector(op: Operation, operand: Operand, type_: str, count: int) -> str:
    return f"{{{', '.join(op.read(each, type_) for each in _elements(operand)[:count])}}}"


def _place(op: Operation, operand: Operand, geometry: str) -> tuple[str, str, Group]:
    """The handle, the layer and the coordinates in `[handle, {...}]`."""
    if len(_elements(operand)) != 2:  # A sampler of its own comes only from OpenCL.
        raise op.unsupported()
    handle, vector = _elements(operand)
    layer, *coordinates = _elements(vector) if geometry.startswith("a") else (0, *_elements(vector))
    if len(coordinates) < _AXES[geometry]:
        raise op.unsupported()
    return op.read(handle, "u64"), op.read(layer, "u32"), Group(tuple(coordinates[: _AXES[geometry]]))


def _level(op: Operation, extras: list[Operand], geometry: str, coordinate_type: str) -> list[str]:
    """Takes the operands that choose a mipmap's level from `extras`."""
    match op.option("base", "level", "grad"), extras:
        case "level", [level, *_]:
            del extras[0]
            return [f".level = {op.read(level, coordinate_type)}"]
        case "grad", [across, down, *_] if "cube" not in geometry:
            del extras[:2]
            gradients = ", ".join(_vector(op, each, "f32", _AXES[geometry]) for each in (across, down))
            return [".has_gradients = true", f".gradients = {{{gradients}}}"]
        case "base" | None, _:
            return []
    raise op.unsupported()


def _read(op: Operation) -> str:
    fields = (
        [f".gathers = true, .channel = {_CHANNELS.index(op.choice(*_CHANNELS))}"] if op.name == "tld4" else []
    )
    geometry, _ = op.choice(*_AXES), op.choice("v4")
    result_type, coordinate_type = op.choice("u32", "s32", "f32"), op.choice("s32", "f32")
    results, place, *extras = op.operands(max(len(op.instruction.operands), 2))
    handle, layer, coordinates = _place(op, place, geometry)
    axes = _AXES[geometry]
    at = ".has_indices = true, .indices" if coordinate_type == "s32" else ".at"
    fields += [
        f".handle = {handle}, .layer = {layer}, .axes = {axes}, .is_cube = {int('cube' in geometry)}",
        f"{at} = {_vector(op, coordinates, coordinate_type, axes)}",
        *_level(op, extras, geometry, coordinate_type),
    ]
    if extras and isinstance(extras[0], Group):
        fields.append(f".offset = {_vector(op, extras.pop(0), 's32', axes)}")
    if extras:  # a depth to compare with
        raise op.unsupported()
    # After a bar comes whether the texel is in memory, which only that of a sparse array may not be.
    results, resident = _elements(results) if len(_elements(results)) == 2 else (results, None)
    return block(
        f"u32 v[4]; thread->services->read_texture(thread, &(TextureRead){{{', '.join(fields)}}}, v);",
        *(
            op.write(each, result_type, reinterpret(f"v[{index}]", "u32", result_type))
            for index, each in enumerate(items(results, 4))
        ),
        op.write(resident, "pred", "true"),
    )


def _query(op: Operation) -> str:
    query, type_, has_level = _QUERIES[op.choice(*_QUERIES)], op.choice("b32"), op.flag("level")
    result, place, *level = op.operands(2 + has_level)
    arguments = [op.read(place, "u64"), str(int(op.name == "suq")), query, op.read((*level, 0)[0], "u32")]
    return op.write(result, type_, f"thread->services->query_texture(thread, {', '.join(arguments)})")


def _access_surface(op: Operation) -> str:
    op.choice("b")
    op.option("ca", "cg", "cs", "cv", "wb", "wt")
    geometry, type_ = op.choice("1d", "2d", "3d", "a1d", "a2d"), op.type()
    count, boundary = VECTORS.get(op.option(*VECTORS) or "", 1), op.choice("trap", "clamp", "zero")
    is_load = op.name == "suld"
    registers, place = op.operands(2) if is_load else reversed(op.operands(2))
    handle, layer, coordinates = _place(op, place, geometry)
    x, y, z = [*(op.read(each, "s32") for each in coordinates.items), "0", "0"][:3]
    at = f"(s32[]){{{x}, {y}, {layer if geometry.startswith('a') else z}}}"
    size, element = count * TYPE_BITS[type_] // 8, c_type(type_)
    located = (
        f"thread->services->locate_in_surface(thread, {handle}, {at}, {size}, BOUNDARY_{boundary.upper()})"
    )
    return block(
        f"{element} *v = ({element} *){located};",
        *(
            op.write(each, type_, f"v ? v[{index}] : 0")
            if is_load
            else f"if (v) v[{index}] = {op.read(each, type_)};"
            for index, each in enumerate(items(registers, count))
        ),
    )


TRANSLATORS: dict[str, Translator] = {
    **dict.fromkeys(["tex", "tld4"], _read),
    **dict.fromkeys(["txq", "suq"], _query),
    **dict.fromkeys(["suld", "sust"], _access_surface),
}
