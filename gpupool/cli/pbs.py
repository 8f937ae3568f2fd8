"""`gpupool pbs`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from gpupool.batch import pbs
from gpupool.batch.allocations import JobRefused
from gpupool.cli.output import complain, say
from gpupool.errors import PoolError

Job = Annotated[str, typer.Argument(metavar="JOB", help="Its id.")]
Aux = Annotated[Path, typer.Option(metavar="DIR", help="The MoM's aux folder.")]
AUX = Path("/var/spool/pbs/aux")

app = typer.Typer(name="pbs", help="What PBS's hook and scheduler run.", rich_markup_mode=None)


@app.command()
def begin(
    job: Job,
    user: Annotated[str, typer.Option(metavar="NAME", help="Whose job it is.")],
    pooled: Annotated[int, typer.Option(metavar="N", min=0, help="Its `gpupool` resource.")] = 0,
    ngpus: Annotated[bool, typer.Option("--ngpus", help="It has GPUs of this node.")] = False,
    aux: Aux = AUX,
) -> None:
    """Allocate the job's pooled GPUs, and empty its own. Exits with 77 if it is to be held."""
    try:
        pbs.begin(job, user, pooled, ngpus, aux)
    except JobRefused as refusal:
        complain(str(refusal))
        raise typer.Exit(os.EX_NOPERM) from None


@app.command()
def end(
    job: Job,
    give_back: Annotated[bool, typer.Option("--give-back", help="End its allocation too.")] = False,
) -> None:
    """Lend the job's GPUs on this node again, and delete its token."""
    pbs.end(job, give_back)


@app.command()
def sync(
    listed_at: Annotated[
        float, typer.Option(metavar="SECONDS", help="When, since 1970, the jobs were listed.")
    ],
    jobs: Annotated[list[str] | None, typer.Argument(metavar="[JOB]...", help="This node's.")] = None,
    ngpus: Annotated[list[str] | None, typer.Option(metavar="JOB", help="One with GPUs here.")] = None,
    aux: Aux = AUX,
) -> None:
    """Tell this node's agent, if it has one, which GPUs it may borrow."""
    pbs.synchronise(ngpus or (), jobs or (), listed_at, aux)


@app.command()
def sweep() -> None:
    """End the allocations of jobs whose end was missed. For a timer on the server's host."""
    for job in pbs.sweep():
        say(f"Gave back the GPUs of job {job}, which has ended.")


@app.command()
def free() -> None:
    """Print the number of GPUs that a job could have now. For server_dyn_res."""
    try:
        say(str(pbs.free_gpus()))
    except PoolError as error:
        complain(str(error))
        say("0")
