"""`gpupool server` and `gpupool manage`."""

import os
import sys
from contextlib import ExitStack, suppress
from typing import Annotated

import typer

from gpupool.addresses import DEFAULT_PORT, pool_url
from gpupool.cli.output import say


def server(
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to bind.")] = "0.0.0.0",
    port: Annotated[
        int, typer.Option(metavar="P", min=0, max=65535, help="For the panel and the API; 0: a free one.")
    ] = DEFAULT_PORT,
    agent_port: Annotated[
        int | None,
        typer.Option(metavar="Q", min=0, max=65535, help="For agents' reports; default: the next port."),
    ] = None,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The address at which users and agents reach it.")
    ] = None,
) -> None:
    """Run a pool's control plane, for agents and users on other machines."""
    import msgspec

    from gpupool.cli.hosting import ServerReady, only_host, signed_in, start_server
    from gpupool.cli.services import Stopped, stop_all, stop_on_signals
    from gpupool.wire.http import ControlPlane

    options = ["--sign-in"]
    if agent_port is not None:
        options += ["--agent-port", str(agent_port)]
    if public_url is not None:
        options += ["--public-url", pool_url(public_url)]
    with suppress(Stopped), stop_on_signals(), only_host(), ExitStack() as stack:
        service = start_server(host, port, options, log=None)
        stack.callback(stop_all, [service])
        if line := service.ready_line():
            ready = msgspec.json.decode(line, type=ServerReady)
            stack.enter_context(signed_in(ControlPlane(ready.url, ready.token or "")))
            # A token that the operator supplied is known to them, and need not land in a log.
            token = "..." if os.environ.get("GPUPOOL_JOIN_TOKEN") else ready.join_token
            say(f"The pool is at {ready.url}.")
            say(f"Add a node:  GPUPOOL_JOIN_TOKEN={token} gpupool-agent --server {ready.url}")
            say(f"Add a user:  gpupool manage adduser NAME, who then runs: gpupool login {ready.url}")
            say(f"Sign in:     {ready.sign_in_link}")
        # With status 1 it has said why itself.
        raise typer.Exit(1) if service.wait() == 1 else service.failure()


def manage(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="COMMAND", help="With its arguments.")
    ] = None,
) -> None:
    """Administer the pool whose server runs from this GPUPOOL_HOME.

    \b
    adduser NAME [--operator] [--password-stdin]   add a user
    signinlink NAME                                print a link that signs NAME in to the panel
    help                                           list Django's other commands
    """
    os.execv(sys.executable, [sys.executable, "-P", "-m", "gpupool.control.manage", *(arguments or [])])
