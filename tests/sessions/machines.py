"""A server and agents that a test can kill and start again one by one. node1 is this machine."""

import hashlib
import json
import signal
from contextlib import ExitStack, contextmanager, suppress
from itertools import product

import psutil

from gpupool.wire.relay.lane import LANES
from tests.agent.harness import Node, Server
from tests.support.network import NEAR, Network, free_ports
from tests.support.pool import wait_until

MOST_RELAYS = 12


class Client(Server):
    def end_runs(self):
        self._end_commands([command for command in self._started if command is not self.process])


class Machine(Node):
    def __init__(self, home, server, name, options):
        super().__init__(home, server, name)
        self.options = options
        is_named = "--park-folder" in options
        self.park_folder = options[options.index("--park-folder") + 1] if is_named else home / "agent/parked"

    def kill_agent(self):
        self.agent.kill()
        self.agent.wait()

    def die(self):
        """All at once, so that none of its processes can say goodbye."""
        self.kill_agent()
        processes = self.processes()
        for number, process in product((signal.SIGSTOP, signal.SIGKILL), processes):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def start_again(self):
        self.join(*self.options)

    def reboot(self):
        self.die()
        path = self.home / "agent/private/record.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"boot": "an earlier one"}))
        self.start_again()

    def parked_files(self):
        """Those that it wrote, also in a folder that it shares."""
        key = json.loads((self.home / "agent/private/keys.json").read_text())["public_key"]
        return list(self.park_folder.glob(f"{hashlib.sha256(key.encode()).hexdigest()[:16]}/*.parked"))

    def ledgers(self):
        """One for each lease that its agent has."""
        return list(self.home.glob("agent/private/running/*.ledger"))


def limit_memory(ledger, size):
    """The first word of a ledger is its lease's limit, and zero is none."""
    with suppress(FileNotFoundError), ledger.open("r+b") as file:
        file.write(size.to_bytes(8, "little"))


class Machines:
    def __init__(self, client):
        self.client = client
        self.nodes = {}
        self.network = self.agent_network = None

    def __getitem__(self, name):
        return self.nodes[name]

    def restart_server(self):
        (server,) = self.client.servers()
        server.kill()
        self.client.process.wait()
        self.client.launch(self.client.port)
        for node in self.nodes.values():
            wait_until(node.online_gpus, f"{node.name} to be back")

    @contextmanager
    def stalled(self):
        self.network.flowing.clear()
        try:
            yield
        finally:
            self.network.flowing.set()

    @contextmanager
    def cut_off(self):
        with self.network.refusing(), self.agent_network.refusing():
            self.network.cut()
            self.agent_network.cut()
            yield

    def states(self):
        return {gpu["id"]: gpu["state"] for gpu in self.client.gpus()}

    def holdings(self):
        """Of each node that has any: leases, executors, relays and parked files."""
        counts = {
            name: tuple(map(len, (node.ledgers(), node.executors(), node.relays(), node.parked_files())))
            for name, node in self.nodes.items()
        }
        return {name: each for name, each in counts.items() if any(each)}

    def _await_holdings(self, holdings, client_relays=0):
        def found():
            return self.holdings(), len(self.client.relays())

        with suppress(AssertionError):
            wait_until(lambda: found() == (holdings, client_relays))
            return
        assert found() == (holdings, client_relays)

    def check_only_one_runs(self, name):
        """Nothing is left but what one process needs, on that node."""
        relays = int(name != "node1")
        self._await_holdings({name: (1, 1, relays, 0)}, relays)
        self._await_free(but=name)

    def check_only_one_is_parked(self, name):
        self._await_holdings({name: (1, 0, 0, 1)})
        self._await_free()

    def check_nothing_is_left(self):
        wait_until(lambda: not self.client.sessions(), "the sessions to end")
        self._await_holdings({})
        self._await_free()

    def _await_free(self, but=None):
        def are_free():
            gpus = [gpu for gpu in self.client.gpus() if gpu["node"] != but]
            return all(gpu["state"] in ("free", "drained") for gpu in gpus)

        wait_until(are_free, "the GPUs to be free")


@contextmanager
def running_machines(folder, options, behind_network=None):
    """`options` has each node's. One node may lie behind a network that can fail."""
    with ExitStack() as stack:
        machines = Machines(stack.enter_context(Client(folder / "server")))
        for name, own in options.items():
            if name == behind_network:
                port, *ports = free_ports(1 + MOST_RELAYS * LANES)
                machines.agent_network = stack.enter_context(Network([port]))
                machines.network = stack.enter_context(Network(ports))
                own = [*own, "--advertise", NEAR, "--port", port, "--relay-ports", f"{ports[0]}-{ports[-1]}"]
            node = stack.enter_context(Machine(folder / name, machines.client, name, own))
            machines.nodes[name] = node
            node.launch(*node.options)
        machines.client.env["GPUPOOL_AGENT_SOCKET"] = str(machines["node1"].socket)
        for node in machines.nodes.values():
            assert node.agent.stdout.readline(), node.log()
            wait_until(node.online_gpus, f"{node.name} to be listed")
        yield machines
