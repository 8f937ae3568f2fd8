"""The shim's side of a forwarded call: checks what CUDA checks at once, finds the vGPU, and sends."""

from gpupool.cudaspec.generate.calls import Call, block
from gpupool.cudaspec.rows import Creates, Destroys, Device, Out


def _prototype(call: Call) -> str:
    return f"CUresult {'forward_' if call.row.wrapped else ''}{call.name}({call.c_parameters})"


def header(calls: list[Call]) -> str:
    prototypes = [f"{_prototype(call)};" for call in calls if call.row.wrapped]
    return "\n".join(['#pragma once\n#include "cuda_abi.h"', *prototypes, ""])


def _checks(call: Call) -> list[str]:
    lines = ["Context *context = NULL;"]
    for each in call.handles:
        destroyed = isinstance(each.role, Destroys)
        find = "handle_find" if destroyed or each.kind != "KIND_STREAM" else "stream_find"
        kind = f"{each.kind}, " if find == "handle_find" else ""
        lines += [f"ObjectId {each.name}_id;", f"TRY({find}({each.name}, {kind}&context, &{each.name}_id));"]
    if not call.handles:
        lines.append("TRY(context_current(&context));")
    for each in call.parameters:
        match each.role:
            case Out(optional=False) | Creates():
                lines.append(f"if (!{each.name}) return CUDA_ERROR_INVALID_VALUE;")
            case Device(count, width):
                lines.append(f"TRY(address_check(context->vgpu, {each.name}, {count}, {width}));")
    return lines


def _forwarder(call: Call) -> str:
    arguments = ["&channel->caller", *(each.name + ("_id" if each.kind else "") for each in call.parameters)]
    lines = [*_checks(call), "ENTER(channel, context->vgpu);"]
    afterwards = [f"if (!result) handle_release({each.name}_id);" for each in call.having(Destroys)]
    for each in call.parameters:
        if isinstance(each.role, Creates):
            parent = f"{each.role.parent}_id" if each.role.parent else "0"
            lines.append(f"ObjectId {each.name}_id;")
            lines.append(f"TRY(handle_create({each.kind}, context, {parent}, &{each.name}_id));")
            afterwards.append(f"if (result) handle_release({each.name}_id);")
            afterwards.append(f"else *{each.name} = handle_of({each.name}_id);")
    lines.append(f"CUresult result = send_{call.name}({', '.join(arguments)});")
    return block(_prototype(call), [*lines, *afterwards, "return result;"])


def source(calls: list[Call]) -> str:
    headers = ["forwarders.h", "senders.h", "core/addresses.h", "core/handles.h", "core/vgpu.h"]
    return "\n".join([*(f'#include "{name}"' for name in headers), *map(_forwarder, calls), ""])
