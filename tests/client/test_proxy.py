import socket
import ssl
import threading
from contextlib import suppress

import pytest

from gpupool.client.agents import Agent, AgentUnreachable
from gpupool.errors import PoolError
from gpupool.wire.api import Lease
from gpupool.wire.http import ControlPlane
from gpupool.wire.leases import Ping, Pong
from gpupool.wire.proxy import chosen_proxy
from tests.support.site_authority import new_certificates


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("socks5://localhost:9050", "localhost:9050"),
        (" SOCKS5H://127.0.0.1:1/\r", "127.0.0.1:1"),
        ("socks5://[::1]", "[::1]:1080"),
        ("gate.example.org:8000", "gate.example.org:8000"),
    ],
)
def test_a_proxy_as_people_write_it(monkeypatch, text, address):
    monkeypatch.setenv("GPUPOOL_PROXY", text)
    assert chosen_proxy().address == address


@pytest.mark.parametrize(
    "text", ["http://a:1", "socks4://a", "socks5://me:secret@a", "a:0", "a:65536", "9050"]
)
def test_any_other_is_refused_and_not_shown(monkeypatch, text):
    monkeypatch.setenv("GPUPOOL_PROXY", text)
    with pytest.raises(PoolError, match="GPUPOOL_PROXY does not name a SOCKS 5 proxy") as refusal:
        chosen_proxy()
    assert text not in str(refusal.value)


@pytest.mark.parametrize("host", ["127.0.0.1", "elsewhere.test"])
def test_https_goes_through_it_and_the_certificate_is_still_checked(monkeypatch, tmp_path, host):
    files, asked = new_certificates(tmp_path), []
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(files.server, files.key)

    def serve():
        """As the proxy, and then as the server behind it."""
        with proxy.accept()[0] as connection, suppress(OSError):
            for answer in (b"\5\0", b"\5\0\0\1" + bytes(6)):
                connection.recv(300)
                connection.sendall(answer)
            with tls.wrap_socket(connection, server_side=True) as client:
                asked.append(client.recv(4096))
                client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n7")

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        threading.Thread(target=serve, daemon=True).start()
        port = proxy.getsockname()[1]
        monkeypatch.setenv("GPUPOOL_PROXY", f"127.0.0.1:{port}")
        monkeypatch.setenv("SSL_CERT_FILE", str(files.authority))
        pool = ControlPlane(f"https://{host}:{port}", "secret")
        if host == "127.0.0.1":
            assert pool.get("overview", int) == 7
            assert b"Bearer secret" in asked[0]
        else:
            with pytest.raises(PoolError, match="certificate is not valid for 'elsewhere"):
                pool.get("overview", int)
            assert not asked


def test_a_proxy_that_is_down_is_named_and_not_passed_by(monkeypatch):
    with socket.socket() as down, socket.create_server(("127.0.0.1", 0)) as agents_port:
        down.bind(("127.0.0.1", 0))
        proxy = f"127.0.0.1:{down.getsockname()[1]}"
        monkeypatch.setenv("GPUPOOL_PROXY", proxy)
        lease = Lease("", "", "far", "", False, *agents_port.getsockname(), "0" * 40)
        with pytest.raises(AgentUnreachable, match=f"through the proxy {proxy} .the connection was refused"):
            Agent(lease, None).ask(Ping(), Pong)
        agents_port.setblocking(False)
        with pytest.raises(BlockingIOError):
            agents_port.accept()


@pytest.mark.parametrize("answers", [[], [b"\5\0"], [b"\5\xff"], [b"\5\0", b"\5\5\0\1" + bytes(6)]])
def test_a_proxy_that_gives_up_part_of_the_way_is_an_error_and_no_crash(monkeypatch, answers):
    def serve():
        with proxy.accept()[0] as connection, suppress(ConnectionError):
            for answer in [*answers, b""]:
                connection.recv(300)
                connection.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        threading.Thread(target=serve, daemon=True).start()
        monkeypatch.setenv("GPUPOOL_PROXY", f"127.0.0.1:{proxy.getsockname()[1]}")
        with pytest.raises(AgentUnreachable, match="the connection was refused"):
            Agent(Lease("", "", "far", "", False, "far.test", 1, "0" * 40), None).ask(Ping(), Pong)
