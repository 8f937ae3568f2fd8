"""A machine with no GPU and a network of its own, set up by the cloud-init file."""

import json
import re
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.agent.harness import Node, Server
from tests.cli.checks import complaint
from tests.clouds.namespace import network_namespace
from tests.support.pool import Home, read_until_link, wait_until
from tools.toolkit import build_program

WHEEL = "https://files.test/gpupool-0.1.0-py3-none-manylinux_2_28_x86_64.whl"
DEVICES = {"node1": 3, "node2": 3, "node3": 3}


class ServerAt(Server):
    def __init__(self, home, address):
        self.address = address
        super().__init__(home)

    def launch(self, port):
        self.process = self.start("server", "--host", self.address, "--port", port, "--agent-port", 0)
        self.join_token = re.search(r"GPUPOOL_JOIN_TOKEN=(\S+)", read_until_link(self.process)[0])[1]
        self.url = self.api.url


class VirtualMachine(Home):
    """Its files lie under its home, as if that were the root."""

    def __init__(self, home, namespace):
        super().__init__(home)
        self.enter = namespace.enter

    def boot(self, user_data):
        """As cloud-init would, but that the tests' own installation stands in for pip's."""
        config = yaml.safe_load(re.sub(r"(?=/(etc|opt|usr/local/bin)/gpupool)", str(self.home), user_data))
        for file in config["write_files"]:
            path = Path(file["path"])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(file["content"])
            path.chmod(int(file["permissions"], 8))
        (*_, environment), (pip, *_, requirements), check = config["runcmd"]
        assert (pip, Path(requirements).read_text()) == (f"{environment}/bin/pip", f"{WHEEL}\n")
        Path(environment).parent.mkdir()
        Path(environment).symlink_to(sys.prefix)
        checking = self.spawn([*self.enter, *check])
        assert checking.wait() == 0, checking.stderr.read()

    def start(self, *args):
        return self.spawn([*self.enter, self.home / "usr/local/bin/gpupool", *args])

    def says(self, *args):
        command = self.start(*args)
        output, errors = command.communicate()
        assert command.returncode == 0, errors
        return output

    def refusal(self, *args):
        command = self.start(*args)
        _, errors = command.communicate()
        assert command.returncode != 0
        return errors


@pytest.fixture(scope="module")
def namespace():
    with network_namespace() as namespace:
        yield namespace


@pytest.fixture(scope="module")
def server(namespace, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloud")
    with ServerAt(folder / "server", namespace.gateway) as server, ExitStack() as stack:
        server.nodes = [stack.enter_context(Node(folder / name, server, name)) for name in DEVICES]
        for node in server.nodes:
            node.launch("--listen", namespace.gateway, "--cpu-devices", DEVICES[node.name])
        wait_until(lambda: [gpu["state"] for gpu in server.gpus()] == ["free"] * 9, "the nodes", timeout=90)
        yield server


def test_it_has_eight_gpus_to_itself_and_nothing_else(server, namespace, tmp_path):
    program = build_program(Path(__file__).with_name("every_gpu.cu"), tmp_path / "every_gpu")
    allocation = server.gpupool("alloc", "--detach", "--gpus", 8, "--name", "vm").stdout.strip()
    held = [vgpu["gpu"] for vgpu in server.session(allocation)["vgpus"]]
    (spare,) = {gpu["id"] for gpu in server.gpus()} - set(held)
    with VirtualMachine(tmp_path / "machine", namespace) as machine:
        machine.boot(server.gpupool("tokens", "cloud-init", "vm", "--from", WHEEL).stdout)
        run = machine.start("run", "--", "sh", "-c", f"nvidia-smi -L && exec {program}")
        for number in range(8):
            assert run.stdout.readline().startswith(f"GPU {number}: "), run.stderr.read()
        assert run.stdout.readline() == "checkpoint\n", run.stderr.read()
        assert all(node.executors() for node in server.nodes)
        assert sum(len(node.executors()) for node in server.nodes) == 8

        assert "exclusively" in server.gpupool("run", "--gpus", 2, "--no-wait", "--", "true").stderr
        outside = server.gpupool("alloc", "--detach").stdout.strip()
        assert [vgpu["gpu"] for vgpu in server.session(outside)["vgpus"]] == [spare]
        _, running = json.loads(machine.says("ps", "--all", "--json"))
        assert [(vgpu["gpu"], vgpu["local"]) for vgpu in running["vgpus"]] == [(gpu, False) for gpu in held]
        assert "serves only" in machine.refusal("run", "--allocation", outside, "--", "true")
        assert "serves only" in machine.refusal("tokens", "add", "more")

        assert (run.communicate("\n")[0], run.returncode) == ("right on 8 devices\n", 0)
        assert server.gpupool("kill", allocation).returncode == 0
        assert "its allocation ended" in machine.refusal("gpus")


def test_a_file_that_could_not_work_costs_no_token(server):
    before = server.api.get("tokens", list)
    assert "URL of a wheel" in complaint(server.gpupool("tokens", "cloud-init", "vm", "--from", "gpupool"))
    asked = server.gpupool("tokens", "cloud-init", "vm", "--from", WHEEL, "--url", "localhost")
    assert "cannot reach" in complaint(asked)
    assert len(server.api.get("tokens", list)) == len(before)
