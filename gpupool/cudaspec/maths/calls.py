"""Joins a maths library's rows with its signatures, and refuses a row that leaves a pointer unexplained."""

import json
import re
from dataclasses import dataclass
from functools import cache

from gpupool.cudaspec import abi
from gpupool.cudaspec.maths import LIBRARIES
from gpupool.cudaspec.maths.rows import DEVICE, NONE, QUERY, RUN, SET, Effect, Library, Role, Row
from gpupool.cudaspec.rows import RowError

# Types that say by themselves what they are. A plan is cuFFT's handle, which is an int.
PLAIN_ROLES = {
    **dict.fromkeys(("char", "int", "long"), Role("ROLE_NUMBER")),
    **dict.fromkeys(("float", "double"), Role("ROLE_REAL")),
    "handle": Role("ROLE_OBJECT"),
    "plan": Role("ROLE_PLAN"),
    "stream": Role("ROLE_STREAM"),
    "handle*": Role("ROLE_NEW_OBJECT", "8"),
    "plan*": Role("ROLE_NEW_OBJECT", "4"),
    "stream*": Role("ROLE_ITS_STREAM"),
}


@dataclass(frozen=True)
class MathsAbi:
    """`python -m tools.read_maths_headers` writes it."""

    symbols: list[str]  # all that the real library exports, under CUDA 12 or 13
    # The result's type, then "type name" for each parameter. Other pointers are "SIZE*" or "const SIZE*".
    functions: dict[str, list[str]]
    statuses: dict[str, int]
    constants: dict[str, int]  # those that rows name


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str
    role: Role
    effect: Effect

    @property
    def item_size(self) -> int:
        return int(re.sub(r"\D", "", self.type) or 0)


@dataclass(frozen=True)
class Call:
    name: str
    row: Row
    result: str
    parameters: list[Parameter]


@cache
def load_abi(stem: str) -> MathsAbi:
    return MathsAbi(**json.loads((abi.FOLDER / f"{stem.lower()}.json").read_text()))


def _matches(patterns: str, library: Library, name: str) -> bool:
    return any(re.fullmatch(f"{library.prefix}(?:{pattern})", name) for pattern in patterns.split())


def is_by_hand(library: Library, name: str) -> bool:
    return _matches(library.by_hand, library, name)


def row_for(library: Library, name: str) -> Row | None:
    if _matches(f"{library.left_out} {library.by_hand}", library, name):
        return None
    return next((row for row in library.rows if _matches(row.names, library, name)), None)


def describe(name: str, row: Row, signature: list[str]) -> Call:
    pairs = [each.rsplit(" ", 1) for each in signature[1:]]
    handles = [parameter for type_, parameter in pairs if type_ in ("handle", "plan")]
    affected = [] if row.effect is NONE else row.on.split() or handles[:1]
    if row.effect is not NONE and not set(affected) & {parameter for _, parameter in pairs}:
        raise RowError(f"{name} has no object for its effect")
    parameters = []
    for type_, parameter in pairs:
        if not (role := PLAIN_ROLES.get(type_) or row.roles.get(parameter) or row.others):
            raise RowError(f"{name}: {parameter} is a pointer, and needs a role")
        if role.kind == "ROLE_OUT" and type_.startswith("const"):
            raise RowError(f"{name}: {parameter} is constant, and cannot be written")
        if role is DEVICE and re.search("^h_|[hH]ost", parameter):
            raise RowError(f"{name}: {parameter} is named as host memory")
        parameters.append(Parameter(type_, parameter, role, row.effect if parameter in affected else NONE))
    if row.manner is QUERY and row.effect is not NONE:
        raise RowError(f"{name} has an effect, so its answer cannot be remembered")
    if row.manner in (SET, RUN) and signature[0] != "status":
        raise RowError(f"{name} returns something, so it must wait")
    return Call(name, row, signature[0], parameters)


@cache
def calls_of(stem: str) -> list[Call]:
    (library,) = (each for each in LIBRARIES if each.stem == stem)
    rows = ((name, row_for(library, name), each) for name, each in load_abi(stem).functions.items())
    return [describe(name, row, signature) for name, row, signature in rows if row]


def served_symbols(library: Library) -> set[str]:
    by_hand = {name for name in load_abi(library.stem).symbols if is_by_hand(library, name)}
    return by_hand | {call.name for call in calls_of(library.stem)}
