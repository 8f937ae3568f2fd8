"""`mrcudaexec`: `gpupool run`, with mrCUDA's options."""

import os
import signal
import sys
from contextlib import closing
from dataclasses import replace
from optparse import SUPPRESS_HELP, Values
from pathlib import Path

from gpupool.cli.output import complain
from gpupool.cli.run import end_as, run_options, run_parser
from gpupool.cli.wishes import Parser
from gpupool.client import launcher
from gpupool.client.ranks import launcher_rank
from gpupool.enclosing_session import leave_enclosing_session
from gpupool.errors import WRAPPER_FAILURE, PoolError
from gpupool.older_tools import rcuda
from gpupool.older_tools.migration_socket import MigrationSocket
from gpupool.older_tools.reading import found_in
from gpupool.older_tools.server_file import Server, deal_out, read_server_file
from gpupool.wire.api import MAX_VGPUS

# They name parts of mrCUDA itself.
UNUSED_OPTIONS = ("--rcuda-libcudart", "--nvidia-libcudart", "--mhelper-path")


def _parser() -> Parser:
    parser = run_parser("Run a CUDA program on a pool's GPUs, with mrCUDA's options or `gpupool run`'s.")
    parser.prog = "mrcudaexec"
    for flag in ("--node", "--gpus", "--direct"):
        parser.remove_option(flag)
    add = parser.add_option
    add("-s", "--server", metavar="HOST", help="Use this node's GPUs, from number 0.")
    add("-f", "--server-file", metavar="PATH", help="Lines of host@port:gpu|threshold, dealt out in turn.")
    add("-n", "--number-of-devices", metavar="N", help="How many GPUs; default: one.")
    add("-p", "--port", help="Checked, and not used: the pool knows its nodes' ports.")
    add("-t", "--network-type", metavar="TCP|IB", help="IB is TCP over IP-over-InfiniBand. It is not RDMA.")
    add("--sock-path", metavar="PATH", help="Make a UNIX socket that takes `migrate [VGPU] [PLACE]`.")
    for flag in UNUSED_OPTIONS:
        add(flag, help=SUPPRESS_HELP)
    return parser


def _servers(given: Values, count: int) -> list[Server]:
    if given.server is not None and given.server_file is not None:
        raise PoolError("-s and -f both name the servers. Drop one of them.")
    if given.server_file is not None:
        return deal_out(read_server_file(given.server_file), count)
    if given.server is None:
        return []
    with found_in("-s"):
        host, first = rcuda.parse_server(given.server)
    return [Server(host, (first or 0) + number) for number in range(count)]


def read_arguments(arguments: list[str]) -> tuple[launcher.RunOptions, Path | None]:
    """What to run, and where its socket is to be."""
    parser = _parser()
    given, command = parser.parse_args(arguments)
    given.node, given.direct = None, False
    parser.whole_number("-p", given.port, 1, rcuda.LAST_PORT)
    count = parser.whole_number("-n", given.number_of_devices, 1, MAX_VGPUS)
    servers = _servers(given, count or 1)
    given.gpus = str(count or 1) if count or servers else None
    infiniband = None if given.network_type is None else rcuda.is_infiniband("-t", given.network_type)
    places = tuple(rcuda.place_of(server.host, server.gpu) for server in servers)
    options = run_options(parser, given, command, places, infiniband)
    thresholds = (options.switch_threshold if each.threshold is None else each.threshold for each in servers)
    # The ranks of a job are all given the same path, and may share a machine.
    rank = options.rank or launcher_rank(os.environ)
    suffix = f".{rank.number}" if rank else ""
    sock_path = Path(given.sock_path + suffix) if given.sock_path else None
    return replace(options, thresholds=tuple(thresholds)), sock_path


def _run(options: launcher.RunOptions, sock_path: Path | None) -> int:
    if sock_path is None:
        return launcher.run(options)
    with closing(MigrationSocket(sock_path)) as commands:
        return launcher.run(options, on_start=commands.serve)


def main() -> None:
    leave_enclosing_session()
    try:
        status = end_as(_run(*read_arguments(sys.argv[1:])))
    except (PoolError, OSError) as error:
        complain(str(error))
        status = WRAPPER_FAILURE
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    sys.exit(status)


if __name__ == "__main__":
    main()
