"""`gpupool login`."""

import sys
from typing import Annotated

import typer

from gpupool.addresses import pool_url
from gpupool.cli.output import say
from gpupool.client import credentials
from gpupool.errors import PoolError
from gpupool.wire.api import SignIn, Token, User
from gpupool.wire.http import ControlPlane, PoolUnreachable


def login(
    url: Annotated[str, typer.Argument(metavar="URL", help="The pool's address: http://head:8470, or head.")],
    username: Annotated[str | None, typer.Option(metavar="NAME", help="Asked for if left out.")] = None,
    password_stdin: Annotated[
        bool, typer.Option("--password-stdin", help="Read the password from standard input.")
    ] = False,
    token_stdin: Annotated[
        bool, typer.Option("--token-stdin", help="Read an API token from standard input instead.")
    ] = False,
) -> None:
    """Sign in to a pool. Later commands under the same GPUPOOL_HOME use it."""
    if token_stdin and (username or password_stdin):
        raise PoolError("--token-stdin takes no user name or password. Give one or the other.")
    if password_stdin and not username:
        raise PoolError("--password-stdin needs --username.")
    address = pool_url(url)
    try:
        token = _read_token() if token_stdin else _get_token(address, username, password_stdin)
        pool = ControlPlane(address, token)
        user = pool.get("me", User)
    except PoolUnreachable:
        raise PoolError(
            f"no pool answers at {address}. Check the address, and that its server is up."
        ) from None
    except UnicodeError:
        raise PoolError("the user name, password or token is not valid text. Type it again.") from None
    credentials.save(pool)
    say(f"Signed in to {address} as {user.username}.")


def _read_token() -> str:
    token = sys.stdin.readline().strip()
    if not (token and token.isascii() and token.isprintable()):
        raise PoolError("standard input held no token. Pipe one in, or sign in with --username.")
    return token


def _get_token(address: str, username: str | None, password_stdin: bool) -> str:
    if password_stdin:
        password = sys.stdin.readline().rstrip("\r\n")
    elif sys.stdin.isatty():
        username = username or typer.prompt("User name")
        password = typer.prompt("Password", hide_input=True)
    else:
        raise PoolError(
            "there is no terminal to ask at. Use --username with --password-stdin, or --token-stdin."
        )
    return ControlPlane(address).post("tokens", SignIn(username or "", password), Token).token
