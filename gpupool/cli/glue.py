"""`gpupool glue`."""

import typer

app = typer.Typer(name="glue")
