"""`gpupool doctor`."""

import textwrap
from typing import Annotated

import typer

from gpupool.cli.output import print_json, say
from gpupool.doctor.findings import Finding

INDENT = " " * 11


def doctor(
    program: Annotated[
        str | None, typer.Argument(metavar="[PROGRAM]", help="A program or library. It is not run.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object instead.")] = False,
) -> None:
    """Check this machine, the pool and what a program needs."""
    from gpupool.doctor.machine import check_machine
    from gpupool.doctor.pool import check_pool
    from gpupool.doctor.program import check_program

    # First, so that a mistaken name does not wait for the network.
    of_program = [] if program is None else check_program(program)
    parts = {"machine": list(check_machine()), "pool": list(check_pool()), "program": of_program}
    problems = sum(finding.level == "problem" for findings in parts.values() for finding in findings)
    if as_json:
        print_json({"ok": not problems, **parts})
    else:
        for title, findings in parts.items():
            if findings:
                say(title.capitalize())
            for finding in findings:
                _show(finding)
        say(f"{problems} problem{'s' * (problems > 1)} found." if problems else "Nothing is wrong.")
    if problems:
        raise typer.Exit(1)


def _show(finding: Finding) -> None:
    say(f"  {finding.level:<9}{finding.text}")
    for line in textwrap.wrap(" ".join(finding.names), 96, break_long_words=False, break_on_hyphens=False):
        say(f"{INDENT}  {line}")
    if finding.advice:
        say(f"{INDENT}{finding.advice}")
