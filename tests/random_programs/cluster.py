"""A pool whose node1 is this machine, and whose other nodes lie behind networks that can fail."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from gpupool.wire.relay.lane import LANES
from tests.agent.harness import Node, Server
from tests.support.network import NEAR, Network, free_ports
from tests.support.pool import wait_until

HOME = "node1"
REMOTE = ("node2", "node3")
NODES = (HOME, *REMOTE)
# Those of one move may still be ending when the next begins.
RELAYS_A_NODE = 8


@dataclass
class Link:
    """The networks in front of one remote node."""

    agent: Network
    relays: Network


@dataclass
class Cluster:
    client: Server
    nodes: list[Node]
    links: dict[str, Link]

    def connections_made(self):
        return sum(link.relays.accepted for link in self.links.values())

    def check_nothing_is_left(self):
        client, homes = self.client, [self.client, *self.nodes]
        wait_until(lambda: not client.sessions(), "the sessions to end")
        wait_until(lambda: all(gpu["state"] == "free" for gpu in client.gpus()), "the leases to end")
        wait_until(lambda: not any(home.executors() or home.relays() for home in homes), "processes to end")
        wait_until(lambda: not self._parked_files(), "the parked state to be deleted")

    def _parked_files(self):
        return [path for node in self.nodes for path in (node.home / "parked").rglob("*") if path.is_file()]

    def log_tails(self, lines=15):
        return "\n".join(
            "\n".join([f"--- {node.name}", *node.log().splitlines()[-lines:]]) for node in self.nodes
        )


@contextmanager
def running_cluster(folder, cpu=True):
    with ExitStack() as stack:
        client = stack.enter_context(Server(folder / "server"))
        cluster = Cluster(client, [], {})
        for name in NODES:
            node = stack.enter_context(Node(folder / name, client, name))
            options = ["--park-folder", node.home / "parked"]
            if name == HOME:
                client.env["GPUPOOL_AGENT_SOCKET"] = str(node.socket)
            else:
                port, *relay_ports = free_ports(1 + RELAYS_A_NODE * LANES)
                cluster.links[name] = Link(*map(stack.enter_context, map(Network, ([port], relay_ports))))
                options += ["--advertise", NEAR, "--port", port]
                options += ["--relay-ports", f"{relay_ports[0]}-{relay_ports[-1]}"]
            node.launch(*options, cpu=cpu)
            cluster.nodes.append(node)
        for node in cluster.nodes:
            assert node.agent.stdout.readline(), node.log()
            wait_until(node.online_gpus, f"{node.name} to be listed")
        yield cluster
