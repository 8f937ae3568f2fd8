"""`gpupool login`, `logout`, `whoami` and `password`."""

import os
import socket
import sys
from contextlib import suppress
from typing import Annotated

import typer

from gpupool.addresses import pool_url
from gpupool.cli.output import complain, print_json, say
from gpupool.cli.prompts import PasswordStdin, new_password, read_password
from gpupool.client import credentials
from gpupool.errors import PoolError
from gpupool.home import home
from gpupool.wire.api import SignIn, Token, User
from gpupool.wire.http import ControlPlane, PoolUnreachable, TokenRefused, Untrusted
from gpupool.wire.people import PasswordChange, ServerAddress, TokenView, UserView
from gpupool.wire.proxy import chosen_proxy

_SIGN_IN_SECONDS = 60  # the server may have to wait for several of the site's directories


def login(
    url: Annotated[str, typer.Argument(metavar="URL", help="The pool's address: http://head:8470, or head.")],
    username: Annotated[str | None, typer.Option(metavar="NAME", help="Asked for if left out.")] = None,
    password_stdin: PasswordStdin = False,
    token_stdin: Annotated[
        bool, typer.Option("--token-stdin", help="Read an API token from standard input instead.")
    ] = False,
    browser: Annotated[
        bool, typer.Option("--browser", help="Sign in with a browser, on any machine, and paste its token.")
    ] = False,
) -> None:
    """Sign in to a pool. Later commands under the same GPUPOOL_HOME use it, on any machine."""
    if token_stdin and (username or password_stdin):
        raise PoolError("--token-stdin takes no user name or password. Give one or the other.")
    if browser and (username or password_stdin or token_stdin):
        raise PoolError("--browser takes no user name, password or token. Give one or the other.")
    if password_stdin and not username:
        raise PoolError("--password-stdin needs --username.")
    address, name = pool_url(url), ""
    try:
        if token_stdin:
            token = _read_token()
        elif not browser and (name := username or _ask_for_name()):
            token = _get_token(address, name, password_stdin)
        else:
            token = _token_from_browser(address)
        pool = ControlPlane(address, token)
        user = pool.get("me", User)
    except Untrusted:
        raise
    except PoolUnreachable:
        if chosen_proxy():
            raise  # it names the proxy, which may be what is down
        raise PoolError(
            f"no pool answers at {address}. Check the address, and that its server is up."
        ) from None
    except UnicodeError:
        raise PoolError("the user name, password or token is not valid text. Type it again.") from None
    pool = _as_other_machines_reach_it(pool)
    try:
        credentials.save(pool)
    except OSError as error:
        if name:  # a token that was handed in may be in use elsewhere
            _revoke(pool)
        raise PoolError(
            f"cannot store the sign-in in {home()} ({error.strerror}). "
            "Sign in on a machine that can write there, or set GPUPOOL_URL and GPUPOOL_TOKEN."
        ) from None
    say(f"Signed in to {pool.url} as {user.username}.")
    if credentials.is_loopback(pool.url):
        complain("that address works only on this machine, so others that share this home do not use it.")
    _warn_of_variables()


def logout(
    keep_token: Annotated[
        bool, typer.Option("--keep-token", help="Only forget the token, and leave it valid.")
    ] = False,
) -> None:
    """Revoke the stored sign-in's token, and forget it."""
    pool = credentials.stored()
    if not keep_token:
        try:
            _revoke(pool)
        except TokenRefused:
            pass
        except PoolUnreachable:
            way = f" through the proxy {proxy.address}" if (proxy := chosen_proxy()) else ""
            raise PoolError(
                f"no pool answers at {pool.url}{way} to revoke the token. Try later, or use --keep-token."
            ) from None
    credentials.forget()
    say(f"Signed out of {pool.url}.")
    _warn_of_variables()


def whoami(as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object.")] = False) -> None:
    """Say which pool commands use, as whom, and in which role."""
    pool = credentials.signed_in_pool()
    user = pool.get("me", User)
    if as_json:
        print_json({"url": pool.url, "username": user.username, "role": user.role})
    else:
        say(f"Signed in to {pool.url} as {user.username} ({user.role}).")


def password(
    from_stdin: Annotated[
        bool, typer.Option("--password-stdin", help="Read the old one, if any, then the new: a line each.")
    ] = False,
) -> None:
    """Set your own password. Replacing one revokes your tokens, but for the one in use here."""
    pool = credentials.signed_in_pool()
    name = pool.get("me", User).username
    has_one = any(user.has_password for user in pool.get("users", list[UserView]) if user.username == name)
    old = read_password("Old password", from_stdin) if has_one else ""
    pool.tell("me/password", PasswordChange(new_password(from_stdin), old))
    say(f"Set the password of {name}.")


def _read_token(typed: str | None = None) -> str:
    token = (sys.stdin.readline() if typed is None else typed).strip()
    if not (token and token.isascii() and token.isprintable()):
        raise PoolError("standard input held no token. Pipe one in, or sign in with --username.")
    return token


def _token_from_browser(address: str) -> str:
    say(f"Open {address}/sign-in/token in a browser, and paste the token that it makes.")
    return _read_token(typer.prompt("Token", hide_input=True) if sys.stdin.isatty() else None)


def _ask_for_name() -> str:
    if not sys.stdin.isatty():
        raise PoolError(
            "there is no terminal to ask at. Use --username with --password-stdin, or --token-stdin."
        )
    name: str = typer.prompt("User name (or Enter, to use a browser)", default="", show_default=False)
    return name.strip()


def _get_token(address: str, name: str, password_stdin: bool) -> str:
    request = SignIn(name, read_password("Password", password_stdin), f"login on {socket.gethostname()}")
    try:
        return ControlPlane(address).post("tokens", request, Token, _SIGN_IN_SECONDS).token
    except TokenRefused as error:
        raise TokenRefused(f"{error} If your site signs you in on a web page, use --browser.") from None


def _as_other_machines_reach_it(pool: ControlPlane) -> ControlPlane:
    """For `localhost` on the server's own machine. The near end of a tunnel is left as it is."""
    if not credentials.is_loopback(pool.url):
        return pool
    with suppress(PoolError):
        server = pool.get("address", ServerAddress)
        if server.machine == socket.gethostname() and server.url and not credentials.is_loopback(server.url):
            reached = ControlPlane(pool_url(server.url), pool.token)
            reached.get("me", User)
            return reached
    return pool


def _revoke(pool: ControlPlane) -> None:
    for token in pool.get("tokens", list[TokenView]):
        if token.current:
            pool.tell(f"tokens/{token.id}/revoke", None)


def _warn_of_variables() -> None:
    if in_force := [name for name in credentials.VARIABLES if os.environ.get(name)]:
        complain(f"commands here still use {' and '.join(in_force)} from the environment.")
