"""The commands that Typer reads. Only the one that is asked for is loaded, so that each starts quickly."""

from importlib import import_module
from typing import Annotated

import typer

from gpupool.cli.output import complain

# Each command, and the module of gpupool.cli that has a function of its name, or else an `app`.
COMMANDS = {
    "demo": "demo",
    "up": "up",
    **dict.fromkeys(("run", "alloc"), "run"),  # for the list alone: `main` calls them itself
    **dict.fromkeys(("gpus", "ps", "queue", "show"), "listing"),
    "history": "history",
    **dict.fromkeys(("move", "park", "resume", "cancel"), "move"),
    **dict.fromkeys(("kill", "resize", "priority"), "sessions"),
    **dict.fromkeys(("drain", "undrain"), "drain"),
    **{name: name for name in ("label", "selftest", "libraries", "rules", "kernel", "doctor", "simulate")},
    **dict.fromkeys(("login", "logout", "whoami", "password"), "login"),
    **{name: f"people.{name}" for name in ("users", "groups", "tokens", "quotas", "usage", "audit")},
    "node-tokens": "people.node_tokens",
    **{name: name for name in ("slurm", "pbs", "glue")},
    **dict.fromkeys(("server", "manage", "backup", "restore"), "server"),
}
_SETTINGS = {
    "manage": {"allow_interspersed_args": False, "ignore_unknown_options": True},
    "priority": {"ignore_unknown_options": True},  # so that -5 is a number
}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"gpupool {version('gpupool')}")
        raise typer.Exit


@app.callback(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
def _top_level(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Run unmodified CUDA programs on any GPU of a pool, and move them while they run."""
    if context.invoked_subcommand is None:
        print(context.get_help())


def _load(name: str) -> None:
    module = import_module(f"gpupool.cli.{COMMANDS[name]}")
    if COMMANDS[name] == "run":
        app.command(name, help=getattr(module, name).__doc__)(lambda: None)
    elif hasattr(module, "app"):
        app.add_typer(module.app)
    else:
        app.command(context_settings=_SETTINGS.get(name))(getattr(module, name))


def dispatch(command: str) -> int:
    """Returns the exit status."""
    known = command in COMMANDS
    for name in [command] if known else COMMANDS:
        _load(name)
    try:
        return app(prog_name="gpupool", standalone_mode=False) or 0
    except typer.TyperException as error:
        complain(
            f"{error.format_message().rstrip('.')}. See `gpupool {command + ' ' if known else ''}--help`."
        )
        return error.exit_code
    except typer.Abort:
        complain("cancelled.")
        return 1
