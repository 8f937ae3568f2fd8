"""The symbols that a build with `--default-stream per-thread` calls, each around its plain twin."""

from collections.abc import Iterable, Mapping

from gpupool.cudaspec.generate.calls import block
from gpupool.cudaspec.served import plain

# nvcc's own call, which no header declares. A dim3 is passed as any struct of three words is.
LAUNCH = "cudaError_t|void * kernel|Words grid|Words block|void ** arguments|size_t shared|void * stream"
LAUNCH_DECLARATIONS = f"""typedef struct {{ unsigned x, y, z; }} Words;
cudaError_t __cudaLaunchKernel({", ".join(LAUNCH.split("|")[1:])});"""


def _twin(symbol: str, signature: list[str], attributes: str) -> str:
    result, *parameters = signature
    arguments = ", ".join(each.rsplit(" ", 1)[1] for each in parameters)
    lines = [
        "bool chosen_before = gpupool_choose_default_stream(true);",
        f"{result} plain_result = {plain(symbol)}({arguments});",
        "gpupool_choose_default_stream(chosen_before);",
        "return plain_result;",
    ]
    return block(f"{attributes}{result} {symbol}({', '.join(parameters)})", lines)


def source(
    header: str, symbols: Iterable[str], signatures: Mapping[str, list[str]], *, exported: bool
) -> str:
    twins = sorted(symbol for symbol in symbols if plain(symbol) != symbol)
    signatures = {"__cudaLaunchKernel": LAUNCH.split("|"), **signatures}
    lines = [f'#include "{header}"', '#include "private.h"']
    if "__cudaLaunchKernel_ptsz" in twins:
        lines.append(LAUNCH_DECLARATIONS)
    lines += [_twin(symbol, signatures[plain(symbol)], "EXPORT " * exported) for symbol in twins]
    return "\n".join([*lines, ""])
