"""Builds, from NVIDIA's headers, libraries that record their calls, and a program that makes every call."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from gpupool import native
from gpupool.cudaspec.maths import LIBRARIES
from gpupool.cudaspec.maths.calls import calls_of, load_abi
from gpupool.cudaspec.maths.rows import DESTROYS, SPOILS
from tools.read_maths_headers import functions_of, parse
from tools.toolkit import NO_SPECIAL_FUNCTIONS, maths_includes, runtime_library

HERE = Path(__file__).parent
# No real release has it.
MINOR = 777
COMPILE = [
    "c++",
    "-std=c++17",
    "-w",
    "-fmax-errors=5",
    "-fPIC",
    NO_SPECIAL_FUNCTIONS,
    f"-I{HERE}",
    f"-I{HERE.parents[1]}/gpupool/wire/ring",
]
HEADERS = "".join(f"#include <{header}>\n" for library in LIBRARIES for header in library.headers)


@cache
def _declared(stem):
    (library,) = (each for each in LIBRARIES if each.stem == stem)
    return functions_of(library, parse(library, 13))


def _arguments(call, stem):
    """Each of the header's own parameters, with the row's view of it."""
    by_name = {each.name: each for each in call.parameters}
    return [(each.type, by_name[each.spelling]) for each in _declared(stem)[call.name].get_arguments()]


def _record(parameter):
    name, effect = parameter.name, f"EFFECT_{parameter.effect.name}"
    item = f"(int64_t)sizeof *{name}" if parameter.item_size > 1 else "1"
    # Of a scalar of unknown type, only the first bytes are sure to be the caller's.
    size = parameter.role.size.replace("ITEM > 1 ? ITEM : 16", "ITEM > 1 ? ITEM : 4").replace("ITEM", item)
    plain = {
        "handle": f"object({name}, {effect})",
        "plan": f"plan({name}, {effect})",
        "stream": f"stream({name})",
        "stream*": f"its_stream({name})",
        **dict.fromkeys(("handle*", "plan*"), f"create({name})"),
    }
    pointer = f"pointer({parameter.role.kind}, {name}, {size}, {effect})"
    return f"call_.{plain.get(parameter.type, pointer if '*' in parameter.type else f'value({name})')};"


def _definition(call, stem):
    row, arguments = call.row, _arguments(call, stem)
    result = _declared(stem)[call.name].result_type.spelling
    parameters = ", ".join(f"Same<{type_.spelling}> {each.name}" for type_, each in arguments)
    setting = row.replayed_as[1] if row.replayed_as else call.name
    returned = {"status": "status_", "void": "0", "text": "strdup(std::to_string(call_.hash).c_str())"}
    return (
        f"{result} {call.name}({parameters}) {{\n"
        f"  const unsigned parts[] = {{9, {MINOR}, 0}}; {row.from_version}\n"
        f'  Call call_("{call.name}", {row.manner.name});\n'
        f"  {' '.join(_record(each) for _, each in arguments)}\n"
        f'  int status_ = call_.end("{setting}", {row.key}, {row.note});\n'
        f"  return ({result}){returned.get(call.result, '(call_.hash % 3 + 1)')};\n}}\n"
    )


def _variable(type_):
    """The program has one object of each type."""
    return "the_" + re.sub(r"\bconst\b|\W", "", type_.get_canonical().spelling)


def _value(call, type_, parameter, place):
    cast = f"(std::decay_t<{type_.spelling}>)"
    if parameter.type in ("handle", "plan"):
        return cast + _variable(type_)
    if parameter.type in ("handle*", "plan*"):
        return f"{cast}&{_variable(type_)}"
    if parameter.type in ("stream", "stream*"):
        return "stream" if parameter.type == "stream" else "&given"
    if "*" in parameter.type:
        return f"{cast}pointer({parameter.role.kind}, {place})"
    used = " ".join([call.row.key, call.row.note, *(each.role.size for each in call.parameters)])
    if call.row.note == parameter.name == "mode":
        whole = "device_mode"
    elif re.search(rf"\b{parameter.name}\b", used):
        whole = 4 if parameter.name.endswith("Type") else 5 + place % 3
    else:
        whole = f"{place + 1} * -0x100000003L"
    return f"number<std::decay_t<{type_.spelling}>>({whole}, {place} + 0.1)"


def _use(call, stem):
    arguments = _arguments(call, stem)
    lines = [
        f"auto {each.name} = {_value(call, type_, each, place)};"
        for place, (type_, each) in sorted(enumerate(arguments), key=lambda item: "*" in item[1][1].type)
    ]
    made = f"{call.name}({', '.join(each.name for _, each in arguments)})"
    returned = f"({made}, 0)" if call.result == "void" else f"as_number({made})"
    if any(each.type == "stream*" for each in call.parameters):
        returned = f"({made}, given == ::stream)"
    text = f'cudaStream_t given = 0; {" ".join(lines)} report("{call.name}", {returned}, {len(arguments)});'
    return f"[] {{ {text.replace('= stream;', '= ::stream;')} }}();"


def _object_of(call, stem, types):
    return next((_variable(type_) for type_, each in _arguments(call, stem) if each.type in types), None)


def _program():
    calls = [(call, library.stem) for library in LIBRARIES for call in calls_of(library.stem)]
    creators = {
        pair[0].name: (made, pair) for pair in calls if (made := _object_of(*pair, ("handle*", "plan*")))
    }
    creator_of = dict(creators.values())
    create, use, spoil, destroy = [], [], [], []
    for call, stem in calls:
        if call.row.effect is DESTROYS:
            destroy += [_use(call, stem), _use(*creator_of[_object_of(call, stem, ("handle", "plan"))])]
        else:
            phase = create if call.name in creators else spoil if call.row.effect is SPOILS else use
            phase.append(_use(call, stem))
    # Pointer modes come first, since the program must know them.
    use.sort(key=lambda line: "SetPointerMode" not in line)
    phases = {"create": create, "use": use, "spoil": spoil, "destroy": destroy}
    return "\n".join(
        [
            HEADERS,
            '#include "every_call.h"',
            "#define noted(object) noted_##object",
            "#define noted_handle device_mode",
            "constexpr int noted_computeDesc = 0, noted_transformDesc = 0;",
            *(f"static {'int ' if name == 'the_int' else 'void *'}{name};" for name in creator_of),
            *(f"static void {name}() {{\n{chr(10).join(lines)}\n}}" for name, lines in phases.items()),
            """int main() {
              cudaStreamCreate(&stream);
              create();
              for (round_number = 0; round_number < 4; round_number++) {
                device_mode = round_number / 2;
                use();
                checkpoint();
              }
              spoil();
              destroy();
              checkpoint();
              puts("ok");
            }""",
        ]
    )


def _compile(source, output, *flags):
    subprocess.run([*COMPILE, *maths_includes(13), source, "-o", output, *flags], check=True)


def version_of(library):
    return f"{library.majors[0]}.{MINOR}.0"


def build_libraries(folder):
    """A library set, laid out as a toolkit's."""
    shared = folder / "librecorder.so"
    _compile(HERE / "recorder.cpp", shared, "-shared", f'-DCPU_DRIVER="{native.CPU_DRIVER}"')

    def build(library, text):
        source, soname = folder / f"{library.stem}.cpp", library.sonames[0]
        source.write_text(text)
        file = folder / f"lib{library.stem}.so.{version_of(library)}"
        _compile(source, file, "-shared", "-fpermissive", shared, f"-Wl,-soname,{soname},--default-symver")
        (folder / soname).symlink_to(file.name)

    with ThreadPoolExecutor(2) as pool:
        builds = []
        for library in LIBRARIES:
            includes = "".join(f"#include <{header}>\n" for header in library.headers)
            definitions = "".join(_definition(call, library.stem) for call in calls_of(library.stem))
            # Programs link against the rest too.
            rest = set(load_abi(library.stem).symbols) - {call.name for call in calls_of(library.stem)}
            definitions += "".join(
                f'asm(".text; .globl {name}; .type {name}, @function; {name}: ud2");\n' for name in rest
            )
            builds.append(pool.submit(build, library, f'{includes}#include "recorder.h"\n{definitions}'))
    for each in builds:
        each.result()


def build_object(source, folder):
    _compile(source, output := folder / f"{source.stem}.o", "-c")
    return output


def build_program(source, libraries, output):
    files = [libraries / library.sonames[0] for library in LIBRARIES]
    paths = f"-Wl,-rpath,{libraries},-rpath,{runtime_library().parent}"
    _compile(source, output, *files, runtime_library(), paths)
    return output


def build_every_call(libraries, folder):
    (folder / "every_call.cpp").write_text(_program())
    return build_program(folder / "every_call.cpp", libraries, folder / "every_call")
