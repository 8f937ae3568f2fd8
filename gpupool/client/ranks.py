"""Tells from what a parallel launcher leaves in the environment which rank of which job this process is."""

import os
from collections.abc import Iterator, Mapping, MutableMapping
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from gpupool.wire.api import MAX_RANKS, Rank

# Inherited by all that a session starts, so that a `gpupool run` among them is not that rank again.
TAKEN = "GPUPOOL_TAKEN_RANK"
# From here up, Slurm numbers the steps that are not srun's: the batch script, salloc's shell and so on.
_FIRST_SPECIAL_STEP = 0xFFFFFFF0


def launcher_rank(environment: Mapping[str, str]) -> Rank | None:
    """None for a process that is alone, whose launcher does not name its job, or whose job is too large."""
    rank = _innermost(environment)
    return rank if rank and 1 < rank.size <= MAX_RANKS and environment.get(TAKEN) != _mark(rank) else None


def mark_taken(environment: MutableMapping[str, str]) -> None:
    if rank := launcher_rank(environment):
        environment[TAKEN] = _mark(rank)


def _mark(rank: Rank) -> str:
    return f"{rank.number} of {rank.job}"


def _innermost(environment: Mapping[str, str]) -> Rank | None:
    """Under Slurm, mpirun starts its helpers with srun, and the ranks inherit the helpers' numbers."""
    namespace = environment.get("PMIX_NAMESPACE")
    if "OMPI_COMM_WORLD_RANK" in environment:
        # Up to version 4 the job's number has 16 bits of hash, which two jobs may share. The key is random.
        number = namespace or environment.get("OMPI_MCA_ess_base_jobid")
        key = environment.get("OMPI_MCA_orte_precondition_transports", "")
        job = number and f"ompi {number} {key}".rstrip()
        return _rank(job, environment["OMPI_COMM_WORLD_RANK"], environment.get("OMPI_COMM_WORLD_SIZE"))
    number, size = environment.get("PMI_RANK") or environment.get("PMIX_RANK"), environment.get("PMI_SIZE")
    if number and (job := _hydra_job()):
        return _rank(job, number, size)
    if number and size and namespace:
        return _rank(f"pmix {namespace}", number, size)
    if (step := _slurm_step(environment)) is None:
        return None
    if number is None and size is None:  # srun has not set MPI up
        return replace(step, may_take_turns=True)
    # Other numbers than the step's are those of a launcher within it.
    return step if number in (None, str(step.number)) and size in (None, str(step.size)) else None


def _hydra_job() -> str | None:
    """Hydra names its job in no variable, but each node's proxy is told where its mpiexec listens."""
    for command in _ancestors():
        if command[0].endswith("hydra_pmi_proxy"):
            options = dict(pairwise(command))
            address = options.get("--control-port")
            return address and f"hydra {address} {options.get('--pgid', '0')}"
    return None


def _slurm_step(environment: Mapping[str, str]) -> Rank | None:
    job, step = environment.get("SLURM_JOB_ID"), _number(environment.get("SLURM_STEP_ID"))
    # With --pty only the first task has the terminal, and what is typed there runs once.
    if not job or step is None or step >= _FIRST_SPECIAL_STEP or "SLURM_PTY_PORT" in environment:
        return None
    # A batch script that was submitted from within a step inherits that step's variables.
    if any(command[0].startswith("slurmstepd") and ".batch]" in command[0] for command in _ancestors()):
        return None
    cluster, restarts = environment.get("SLURM_CLUSTER_NAME", ""), environment.get("SLURM_RESTART_COUNT", "0")
    name = f"slurm {cluster} {job}.{step} {restarts}"
    return _rank(name, environment.get("SLURM_PROCID"), environment.get("SLURM_STEP_NUM_TASKS"))


def _rank(job: str | None, number_text: str | None, size_text: str | None) -> Rank | None:
    number, size = _number(number_text), _number(size_text)
    return Rank(job, number, size) if job and number is not None and size and number < size else None


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) <= 10 else None


def _ancestors() -> Iterator[list[str]]:
    """Their commands, the parent's first, as far up as they can be read."""
    pid = os.getppid()
    while pid > 1:
        try:
            command, status = (Path(f"/proc/{pid}/{name}").read_bytes() for name in ("cmdline", "stat"))
        except OSError:
            return
        yield os.fsdecode(command).split("\0")
        pid = int(status.rpartition(b")")[2].split()[1])
