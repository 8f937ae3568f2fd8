"""Shadowfax's hint file, which ASSEMBLY_HINT names."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gpupool.client.ranks import TAKEN, launcher_rank
from gpupool.errors import PoolError
from gpupool.older_tools.reading import found_in, lines_of, shown, unquoted, whole_number
from gpupool.wire.api import Policy, Rank

VARIABLE = "ASSEMBLY_HINT"
LARGEST_BATCH = 8192


class Hint(NamedTuple):
    """None for what the file does not say."""

    mpi: int | None = None
    policy: Policy | None = None
    batch_size: int | None = None


def read_hint(environment: Mapping[str, str]) -> Hint:
    if not (path := environment.get(VARIABLE)):
        return Hint()
    values: dict[str, Any] = {}
    first_lines: dict[str, int] = {}
    for number, line in lines_of(path, VARIABLE):
        for setting in "=".join(part.strip() for part in line.split("=")).split():
            with found_in(f"{path}, line {number}"):
                key, value = _parse(setting)
                first_line = first_lines.setdefault(key, number)
                if values.setdefault(key, value) != value:
                    raise PoolError(f"{key} has another value on line {first_line}. Keep one of them.")
    return Hint(**values)


def hinted_rank(hint: Hint, environment: Mapping[str, str]) -> Rank | None:
    """The number and the size are the launcher's. So is the job's name, if it gives one.

    Two launches with one hint file then stay two jobs, whose ranks would otherwise have the same numbers.
    """
    if hint.mpi == 0:
        return None
    if (rank := launcher_rank(environment)) or hint.mpi is None or TAKEN in environment:
        return rank
    return launcher_rank({**environment, "PMIX_NAMESPACE": f"mpi={hint.mpi}"})


def _parse(setting: str) -> tuple[str, int | str]:
    written, _, text = map(unquoted, setting.partition("="))
    match key := written.lower():
        case "mpi":
            return key, whole_number(key, text)
        case "batch_size":
            return key, whole_number(key, text, 0, LARGEST_BATCH) or LARGEST_BATCH
        case "policy" if text.lower() in ("local_first", "remote_only"):
            return key, text.lower()
        case "policy":
            raise PoolError(f"policy takes local_first or remote_only, not {shown(text)}.")
    raise PoolError(f"{shown(written)} is not a key. Write mpi=N, policy=P or batch_size=M.")
