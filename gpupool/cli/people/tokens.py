"""`gpupool tokens`."""

from collections.abc import Sequence
from typing import Annotated

import typer

from gpupool.cli.output import complain, print_json, say
from gpupool.cli.people import user_data
from gpupool.cli.people.common import AsJson, argument, format_moment, option, show
from gpupool.client.credentials import signed_in_pool
from gpupool.durations import parse_seconds
from gpupool.errors import PoolError
from gpupool.wire.people import IssuedToken, NewToken, NodeTokenView, TokenView

Reference = Annotated[str, argument("TOKEN", "Its id or its name.")]
Expires = Annotated[str | None, option("--expires", "DURATION", "Like 12h or 90d; default: never.")]

app = typer.Typer(name="tokens", rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def tokens(
    context: typer.Context,
    everyones: Annotated[bool, typer.Option("--all", "-a", help="Every user's, for an operator.")] = False,
    as_json: AsJson = False,
) -> None:
    """List your API tokens, or add or revoke one."""
    if not context.invoked_subcommand:
        listed = signed_in_pool().get("tokens?all=true" if everyones else "tokens", list[TokenView])
        headings = ("ID", "NAME", "USER", "CREATED", "LAST USED", "EXPIRES")
        show(listed, as_json, headings, _cells, "There are no tokens.")


@app.command()
def add(
    name: Annotated[str | None, argument("NAME", "It may be left out with --allocation.")] = None,
    expires: Expires = None,
    user: Annotated[str | None, option("--user", "USER", "For another user, by an operator.")] = None,
    allocation: Annotated[
        str | None, option("--allocation", "ID", "Only for programs within this allocation, until it ends.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a token, and print it. It is never shown again."""
    if name is None and allocation is None:
        raise PoolError("a token needs a name. Give one, as in `gpupool tokens add laptop`.")
    new = NewToken(name or _named_after(allocation), _lifetime(expires), user, allocation)
    print_secret(signed_in_pool().post("tokens/add", new, IssuedToken), as_json)


@app.command()
def cloud_init(
    allocation: Annotated[str, argument("ALLOCATION", "Its id or its name.")],
    source: Annotated[str, option("--from", "URL", "Of gpupool's wheel, or git+URL of its repository.")],
    url: Annotated[str | None, option("--url", "URL", "The pool's, as the machine reaches it.")] = None,
    expires: Expires = None,
) -> None:
    """Make a token for an allocation, and print a cloud-init file that sets a machine up with it."""
    pool = signed_in_pool()
    source, url = user_data.checked_source(source), user_data.url_for_others(pool, url)
    new = NewToken("cloud-init", _lifetime(expires), allocation=allocation)
    issued = pool.post("tokens/add", new, IssuedToken)
    print(user_data.filled_in(source, url, issued), end="")
    complain(
        f"that file holds token {issued.id}, which serves until the allocation {issued.allocation} ends."
    )


@app.command()
def revoke(reference: Reference) -> None:
    """Revoke a token. An operator can revoke anyone's, by its id."""
    pool = signed_in_pool()
    token_id = find_id(reference, pool.get("tokens", list[TokenView]), "tokens")
    token = pool.post(f"tokens/{token_id}/revoke", None, TokenView)
    say(f"Revoked token {token.id} ({token.name}) of {token.user}.")


def print_secret(issued: IssuedToken, as_json: bool) -> None:
    """Alone on stdout, for a script to take."""
    if as_json:
        print_json(issued)
    else:
        say(issued.token)
        complain(f"that is token {issued.id} ({issued.name}). It is not shown again.")


def find_id(reference: str, listed: Sequence[TokenView | NodeTokenView], command: str) -> int:
    ids = {token.id for token in listed if token.name == reference}
    if reference.isascii() and reference.isdecimal() and len(reference) < 19:
        return int(reference)
    if len(ids) == 1:
        return ids.pop()
    count = f"{len(ids)} tokens are" if ids else "no token is"
    raise PoolError(f"{count} named {reference[:100]!r}. Give an id that `gpupool {command}` lists.")


def _named_after(allocation: str | None) -> str:
    return f"allocation {allocation}"[:100]


def _lifetime(expires: str | None) -> float | None:
    return None if expires is None else parse_seconds(expires)


def _cells(token: TokenView) -> list[str]:
    name = f"{token.name} (in use here)" if token.current else token.name
    name += f" (only within {token.allocation})" if token.allocation else ""
    times = map(format_moment, (token.created_at, token.last_used_at, token.expires_at))
    return [str(token.id), name, token.user, *times]
