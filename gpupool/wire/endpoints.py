"""ZeroMQ's way of writing an address."""

from gpupool.wire.proxy import Proxy


def tcp_endpoint(host: str, port: int | str) -> str:
    return f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}"


def endpoint_to_dial(host: str, port: int, proxy: Proxy | None) -> str:
    """For one connection, to be made at once."""
    if proxy is None:
        return tcp_endpoint(host, port)
    from gpupool.wire.tunnel import open_tunnel

    return f"ipc://@{open_tunnel(host, port, proxy)}"
