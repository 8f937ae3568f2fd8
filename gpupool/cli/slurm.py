"""`gpupool slurm`."""

import typer

app = typer.Typer(name="slurm")
