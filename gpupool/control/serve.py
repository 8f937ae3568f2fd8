"""`python -m gpupool.control.serve`: the server. Its one line on stdout, in JSON, says that it is ready."""

import argparse
import asyncio
import os
import resource
import signal
import sys

from gpupool.control import state_files
from gpupool.control.listening import http_socket, url_of
from gpupool.control.startup import prepare_database, set_up_django
from gpupool.errors import PoolError


def main() -> None:
    options = _parse_arguments()
    # uvicorn takes these over while it serves, and raises them again once it has shut down.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    try:
        with state_files.sole_server():
            _serve(options)
    except PoolError as error:
        sys.exit(f"gpupool: {error}")


def _serve(options: argparse.Namespace) -> None:
    agent_port = options.agent_port
    if agent_port is None:
        agent_port = options.port + 1 if options.port else 0
    if agent_port > 65535:
        raise PoolError(f"there is no port after {options.port} for the agents. Give one with --agent-port.")
    if options.public_url:
        os.environ["GPUPOOL_PUBLIC_URL"] = options.public_url
    _allow_many_connections()
    with http_socket(options.host, options.port) as listener:
        set_up_django()
        prepare_database()

        from gpupool.control import server  # models can be imported only once Django is set up

        ready = server.prepare_ready_line(url_of(listener, options.host), options.sign_in)
        asyncio.run(server.serve(listener, agent_port, ready))


def _allow_many_connections() -> None:
    """Each agent and each waiting wrapper takes a descriptor, and the usual soft limit is 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpupool server", description="Runs the pool's control plane.")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")
    parser.add_argument("--port", type=_port, default=8000, help="for the API and the panel; 0 picks one")
    parser.add_argument("--agent-port", type=_port, help="for the agents; by default the next port")
    parser.add_argument("--public-url", help="the URL that users' browsers reach this server by")
    parser.add_argument("--sign-in", action="store_true", help="also print an API token for admin")
    return parser.parse_args()


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


if __name__ == "__main__":
    main()
