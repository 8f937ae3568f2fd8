"""`gpupool pbs`."""

import typer

app = typer.Typer(name="pbs")
