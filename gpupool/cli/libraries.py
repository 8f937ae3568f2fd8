"""`gpupool libraries`: lists the nodes' library sets, and adds or removes one on this machine."""

from pathlib import Path
from typing import Annotated

import typer

from gpupool.cli.listing import UNKNOWN, AsJson
from gpupool.cli.output import print_json, print_table, say
from gpupool.cli.services import Stopped, stop_on_signals
from gpupool.client.credentials import signed_in_pool
from gpupool.errors import PoolError
from gpupool.home import home
from gpupool.wire.api import LibrarySetView
from gpupool.wire.nodes import Library

Store = Annotated[
    Path | None,
    typer.Option(
        "--libraries",
        metavar="DIR",
        envvar="GPUPOOL_LIBRARIES",
        help="The agent's folder of added sets; default: GPUPOOL_HOME/libraries.",
    ),
]

app = typer.Typer(name="libraries", rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def libraries(context: typer.Context, as_json: AsJson = False) -> None:
    """List each node's cuBLAS, cuDNN and other maths libraries, or add some to this node."""
    if context.invoked_subcommand:
        return
    listed = signed_in_pool().get("libraries", list[LibrarySetView])
    if as_json:
        print_json(listed)
    elif listed:
        rows = ([held.node, held.name or UNKNOWN, held.path, _describe(held.libraries)] for held in listed)
        print_table(("NODE", "SET", "PATH", "LIBRARIES"), rows)
    else:
        say("No node that is online has maths libraries. Run `gpupool libraries add cublas cudnn` on each.")


@app.command()
def add(
    items: Annotated[
        list[str], typer.Argument(metavar="ITEM...", help="A folder to link, or NAME[==VERSION] to fetch.")
    ],
    store: Store = None,
) -> None:
    """Add libraries to this node: a toolkit's or an environment's, or NVIDIA's wheels."""
    from gpupool_agent.libraries import added
    from gpupool_agent.libraries.fetch import fetch
    from gpupool_agent.libraries.sets import sets_in
    from gpupool_agent.libraries.wheels import read_wish

    store = _chosen(store)
    wishes = list(filter(None, map(read_wish, items)))
    folders = [_checked_folder(item) for item in items if not read_wish(item)]
    try:
        with stop_on_signals():
            entries = [fetch(store, wishes)] if wishes else []
        entries += [added.link(store, folder) for folder in folders]
    except Stopped:
        raise typer.Abort from None
    except OSError as error:
        raise _cannot_change(store, error) from None
    for entry in entries:
        held = [library for each in sets_in(entry) for library in each.libraries()]
        say(f"Added the set {entry.name} in {store}: {_describe(held)}.")


@app.command()
def remove(
    name: Annotated[str, typer.Argument(metavar="NAME", help="As in `gpupool libraries`.")],
    store: Store = None,
) -> None:
    """Remove a set that was added to this node. A linked folder itself is left alone."""
    from gpupool_agent.libraries import added

    store = _chosen(store)
    try:
        added.remove(store, name)
    except OSError as error:
        raise _cannot_change(store, error) from None
    say(f"Removed the set {name}.")


def _chosen(store: Path | None) -> Path:
    return store.expanduser().absolute() if store else home() / "libraries"


def _checked_folder(item: str) -> Path:
    from gpupool_agent.libraries.sets import sets_in
    from gpupool_agent.libraries.wheels import LIBRARIES

    names = ", ".join(LIBRARIES)
    if not (item and Path(item).is_dir()):
        raise PoolError(f"{item!r} is neither a folder nor a library. Name a folder, or one of {names}.")
    if not sets_in(Path(item)):
        raise PoolError(
            f"{item} holds no served library of known version ({names}). "
            "Name a CUDA toolkit, or an environment with NVIDIA's wheels."
        )
    return Path(item)


def _cannot_change(store: Path, error: OSError) -> PoolError:
    return PoolError(
        f"cannot change {store} ({error.strerror or error}). "
        "Run this as the agent's user, or name the agent's folder with --libraries."
    )


def _describe(held: list[Library]) -> str:
    return ", ".join(f"{library.name} {library.version}" for library in held)
