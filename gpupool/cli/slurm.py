"""`gpupool slurm`."""

import socket
from typing import Annotated

import typer

from gpupool.batch import slurm
from gpupool.batch.allocations import allocatable
from gpupool.batch.settings import read_settings
from gpupool.batch.slurm_queries import LICENSE
from gpupool.cli.output import complain, say

app = typer.Typer(name="slurm", help="What Slurm's prologs and epilogs run.", rich_markup_mode=None)


@app.command()
def take() -> None:
    """Allocate a GPU for each of the job's licenses. For PrologSlurmctld."""
    slurm.take()


@app.command()
def give_back() -> None:
    """End the job's allocation. For EpilogSlurmctld."""
    slurm.give_back()


@app.command()
def prolog() -> None:
    """Empty the job's GPUs on this node, and fetch the token of its allocation. For Prolog."""
    try:
        slurm.prepare_node()
    except slurm.Harmless as error:
        complain(str(error))


@app.command()
def epilog() -> None:
    """Lend the job's GPUs on this node again, and delete its token. For Epilog."""
    slurm.clear_node()


@app.command()
def sweep() -> None:
    """End the allocations of jobs whose epilog was missed. For a timer on the head node."""
    for job in slurm.sweep():
        say(f"Gave back the GPUs of job {job}, which has ended.")


@app.command()
def sync(
    node: Annotated[str | None, typer.Option(metavar="NAME", help="Slurm's; default: the host name.")] = None,
) -> None:
    """Tell this node's agent which GPUs it may borrow. For a timer on each such node."""
    if not slurm.synchronise(node or socket.gethostname().partition(".")[0]):
        complain("no agent answers on this node. Start `gpupool-agent --borrow`.")
        raise typer.Exit(1)


@app.command()
def licenses() -> None:
    """Print the line for slurm.conf, with the number of GPUs that jobs can hold."""
    say(f"Licenses={LICENSE}:{len(allocatable(read_settings().pool()))}")
