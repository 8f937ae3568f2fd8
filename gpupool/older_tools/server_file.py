"""mrCUDA's server file: a line for each GPU, as host[@port][:gpu][|threshold]."""

from itertools import cycle, islice
from typing import NamedTuple

from gpupool.errors import PoolError
from gpupool.older_tools.rcuda import parse_server
from gpupool.older_tools.reading import found_in, lines_of, unquoted, whole_number

SEPARATORS = "|;,\t"  # mrCUDA's own, then those of spreadsheets


class Server(NamedTuple):
    host: str
    gpu: int | None
    threshold: int | None = None


def read_server_file(path: str) -> list[Server]:
    servers = []
    for number, line in lines_of(path, "--server-file"):
        separator = next((each for each in SEPARATORS if each in line), "|")
        server, _, threshold = map(unquoted, line.rstrip(f"{separator} \t").partition(separator))
        if server or threshold:
            with found_in(f"{path}, line {number}"):
                host, gpu = parse_server(server)
                servers.append(
                    Server(host, gpu, whole_number("the threshold", threshold) if threshold else None)
                )
    if not servers:
        raise PoolError(f"{path} names no server. Give it lines such as node2@8308:0|1000.")
    return servers


def deal_out(servers: list[Server], count: int) -> list[Server]:
    """A session's vGPUs share no GPU, so a line that comes round again gives another of its host's."""
    again = (server._replace(gpu=None) for server in cycle(servers))
    return [*servers, *islice(again, count)][:count]
