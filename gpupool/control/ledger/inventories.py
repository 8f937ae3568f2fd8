"""Reads back what is stored of each node's report, so that one which says the same is not written again."""

from collections import defaultdict

import msgspec

from gpupool.control.ledger.nodes import inventory
from gpupool.control.models import Gpu, Node
from gpupool.wire.nodes import GpuReport, Report


def stored() -> dict[str, object]:
    """Each as `inventory` gives it."""
    gpus: defaultdict[str, list[GpuReport]] = defaultdict(list)
    columns = ("node_id", "index", "uuid", "name", "kind", "memory_total", "self_test", "drained")
    for row in Gpu.objects.filter(present=True).values(*columns):
        gpus[row["node_id"]].append(msgspec.convert(row, GpuReport))
    return {
        node.name: inventory(
            Report(node.host, node.port, node.local_proof, gpus[node.name], [], labels=node.reported_labels)
        )
        for node in Node.objects.all()
    }
