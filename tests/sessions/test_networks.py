"""Which way the bytes go: over a data interface, over InfiniBand, and through an SSH proxy.

    laptop ── wan ── head ══ office, data, fabric ══ far
                     server, sshd, the node `plain`  the node `fast`

The laptop has no route to the addresses of the pool, and cannot look up their names.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpupool_agent.interfaces import infiniband_addresses
from tests.agent.harness import AGENT, Node, Server
from tests.sessions.namespaces import Namespace
from tests.sessions.runs import Run
from tests.support.pool import Home, read_until_link, wait_until

SSHD = shutil.which("sshd", path=f"{os.defpath}:/usr/sbin")
MRCUDAEXEC = [sys.executable, "-m", "gpupool.older_tools.mrcudaexec"]
WAN, OFFICE, DATA, FABRIC = (f"10.9.{number}" for number in range(4))
INFINIBAND_ADDRESS = "10.9.9.2"
NAMES = f"127.0.0.1 localhost\n{OFFICE}.1 head.pool.test plain.pool.test\n"
MIB = 4
UID = 54321
PROXY = {"GPUPOOL_PROXY": "socks5://127.0.0.1:1080"}
PROBING = """
from gpupool.client import credentials, probes
from gpupool.wire.overview import Overview
probes.DEADLINE_SECONDS = 10  # which a busy machine keeps too
nodes = credentials.signed_in_pool().get("overview", Overview).nodes
print(*sorted(link.node for link in probes.probe(nodes)))
"""

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not all(map(shutil.which, ("ip", "unshare", "setpriv"))),
    reason="needs root and iproute2, to make network namespaces",
)


def with_own(file):
    """Starts a command that sees this file in place of the one in /etc."""
    return ["unshare", "--mount", "sh", "-c", f'mount --bind "$0" /etc/{file.name} && exec "$@"', file]


def knowing_names(folder):
    return with_own(folder / "hosts")


class Head(Server):
    def launch(self, port):
        self.process = self.start("server", "--host", f"{OFFICE}.1")
        self.greeting, _ = read_until_link(self.process)
        self.join_token = self.greeting.partition("GPUPOOL_JOIN_TOKEN=")[2].split()[0]
        self.url = self.api.url

    def spawn(self, command, **options):
        return super().spawn([*knowing_names(self.home.parent), *command], **options)


class Machine(Node):
    def command(self, *options):
        return [*knowing_names(self.home.parent), *AGENT, "--name", self.name, *options]


@pytest.fixture(scope="module")
def running_site():
    with ExitStack() as stack:
        # Not pytest's, which only root may enter.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        (folder / "hosts").write_text(NAMES)
        try:
            laptop, head, far = (stack.enter_context(closing(Namespace())) for _ in range(3))
            far.add_infiniband("ib0", INFINIBAND_ADDRESS)
        except OSError as error:
            pytest.skip(f"cannot make network namespaces and tunnels here ({error})")
        head.join(laptop, "wan", WAN)
        for cable, network in (("office", OFFICE), ("data", DATA), ("fabric", FABRIC)):
            head.join(far, cable, network)
        head.ip(f"route add {INFINIBAND_ADDRESS} via {FABRIC}.2")

        with head.entered():
            server = stack.enter_context(Head(folder / "server"))
            plain = stack.enter_context(Machine(folder / "plain", server, "plain"))
            plain.launch("--advertise", "plain.pool.test")
        with far.entered():
            fast = stack.enter_context(Machine(folder / "fast", server, "fast"))
            fast.env |= PROXY | {"GPUPOOL_DATA_INTERFACE": "data"}  # an agent takes no proxy
            fast.launch()
        with head.entered():
            for node in (plain, fast):
                assert node.agent.stdout.readline(), node.log()
                wait_until(node.online_gpus, f"{node.name} to be listed")
        yield SimpleNamespace(folder=folder, laptop=laptop, head=head, far=far, server=server, fast=fast)


@pytest.fixture
def site(running_site):
    with running_site.head.entered():
        yield running_site


@contextmanager
def carried_by(machine, cable):
    """The program's memory crosses this cable meanwhile, and no other."""
    before = machine.traffic()
    yield
    carried = {name: count - before[name] for name, count in machine.traffic().items() if name != "lo"}
    assert carried.pop(cable) > MIB << 20
    assert max(carried.values()) < MIB << 18, carried


def test_moves_and_copies_take_the_data_interface(site, program):
    run = Run(site.server, program("counter"), MIB, 5, 1, node="fast").at_checkpoint()
    with carried_by(site.far, "data"):
        run.move("plain")
    run.move("fast")
    with carried_by(site.far, "data"):
        run.finish_well()


def test_with_ib_they_take_infiniband_and_a_node_without_it_refuses(site, program):
    command = [*MRCUDAEXEC, "-t", "IB", "--name", "on-ib", "-s"]
    refusal = "plain has no InfiniBand interface that is up and has an IP address. Use TCP, or another node."
    refused = site.server.spawn([*command, "plain", "echo", "started"])
    assert (*refused.communicate(), refused.returncode) == ("", f"gpupool: {refusal}\n", 125)

    # Beside `plain`, the program can move there, since it needs no network to reach it.
    beside_plain = {"GPUPOOL_AGENT_SOCKET": str(site.folder / "plain/agent.sock")}
    arguments = ["fast", "--switch-threshold", 1, program("counter"), MIB, 5, 1]
    with carried_by(site.far, "fabric"):
        wrapper = site.server.spawn([*command, *arguments], env=beside_plain)
        assert wrapper.stdout.readline() == "checkpoint\n", wrapper.stderr.read()
    with carried_by(site.far, "fabric"):
        assert site.server.gpupool("move", "on-ib", "--to", "fast").returncode == 0
    with carried_by(site.far, "fabric"):
        assert (*wrapper.communicate(), wrapper.returncode) == ("ok\n", "", 0)


def test_an_agent_does_not_start_with_an_interface_that_it_lacks(site):
    with site.far.entered():
        agent = site.fast.spawn([*AGENT, "--cpu", "--data-interface", "ib1"])
    complaint = agent.communicate()[1]
    assert "'ib1' is not an interface of this machine" in complaint
    assert f"ib0 ({INFINIBAND_ADDRESS})" in complaint


def test_an_infiniband_port_with_a_link_comes_before_one_without():
    with closing(Namespace()) as machine, machine.entered():
        machine.add_infiniband("ib0", f"{FABRIC}.1")
        machine.add_infiniband("ib1", f"{FABRIC}.2")
        with machine.plugged_in("ib1"):
            wait_until(lambda: infiniband_addresses() == [f"{FABRIC}.2", f"{FABRIC}.1"], "ib1 to come first")


class Laptop(Home):
    """Its commands are run by a user who is not root, and whom only the test's own processes know."""

    def __init__(self, folder, server):
        super().__init__(
            folder / "laptop", {"GPUPOOL_URL": "head.pool.test", "GPUPOOL_TOKEN": server.api.token}
        )
        self._server = server
        os.chown(self.home, UID, UID)
        (folder / "passwd").write_text(f"visitor:*:{UID}:{UID}::{self.home}:/bin/sh\n")
        ids = [f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]
        self.as_user = [*with_own(folder / "passwd"), "setpriv", *ids]

    @property
    def api(self):
        return self._server.api

    def spawn(self, command, **options):
        return super().spawn([*self.as_user, *command], cwd=self.home, **options)


def start_sshd(site, laptop):
    for key in ("host_key", "user_key"):
        assert laptop.spawn(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key]).wait() == 0
    home = laptop.home
    (home / "known_hosts").write_text(f"[{WAN}.1]:2222 {(home / 'host_key.pub').read_text()}")
    (home / "sshd_config").write_text(
        f"ListenAddress {WAN}.1:2222\nHostKey {home}/host_key\nAuthorizedKeysFile {home}/user_key.pub\n"
        "StrictModes no\nPidFile none\n"
    )
    sshd = [*knowing_names(site.folder), *laptop.as_user, SSHD, "-D", "-e", "-f", home / "sshd_config"]
    assert "Server listening" in Home.spawn(laptop, sshd).stderr.readline()


def open_tunnel(site, laptop):
    options = ["-F", "none", "-i", "user_key", "-o", "UserKnownHostsFile=known_hosts", "-o", "BatchMode=yes"]
    with site.laptop.entered():
        ssh = laptop.spawn(["ssh", *options, "-N", "-D", 1080, "-p", 2222, f"{WAN}.1"])
    sockets = Path(f"/proc/{ssh.pid}/net/tcp")
    listening = f":{1080:04X} 00000000:0000 0A"
    wait_until(lambda: ssh.poll() is not None or listening in sockets.read_text(), "ssh to listen")
    assert ssh.poll() is None, ssh.stderr.read()
    return ssh


@pytest.mark.skipif(not (SSHD and shutil.which("ssh")), reason="needs OpenSSH's server and client")
def test_a_user_with_no_root_and_no_agent_runs_and_moves_through_ssh(site, program):
    with Laptop(site.folder, site.server) as laptop:
        if subprocess.run([*laptop.as_user, "test", "-r", __file__, "-a", "-x", sys.executable]).returncode:
            pytest.skip("other users cannot read this checkout or its Python")

        def gpupool(*arguments, **options):
            with site.laptop.entered():
                return laptop.start(*arguments, **options).communicate()

        assert "no pool answers" in gpupool("run", "true", env={"GPUPOOL_URL": site.server.url})[1]
        assert "through the proxy 127.0.0.1:1080" in gpupool("run", "true", env=PROXY)[1]
        start_sshd(site, laptop)
        tunnel = open_tunnel(site, laptop)
        laptop.env |= PROXY
        with site.laptop.entered():
            assert laptop.spawn([sys.executable, "-c", PROBING]).communicate() == ("fast plain\n", "")
            counter = shutil.copy(program("counter"), laptop.home)
            run = Run(laptop, counter, MIB, 5, 2, node="fast").at_checkpoint()
        with carried_by(site.far, "data"):
            gpupool("move", run.name, "--to", "plain")
        assert run.nodes == ["plain"]

        tunnel.kill()
        tunnel.wait()
        run.go_on()
        open_tunnel(site, laptop)
        run.at_checkpoint()
        with carried_by(site.head, "wan"):
            run.finish_well()
        assert not run.complaints
