"""The pool's GPUs with no more than is published. `views.gpus` costs several times as much."""

from collections import defaultdict
from typing import NamedTuple, cast

from gpupool.control import views
from gpupool.control.models import Gpu, Lease
from gpupool.control.presence import Reports
from gpupool.wire.api import GpuState
from gpupool.wire.nodes import GpuReport


class ListedGpu(NamedTuple):
    node: str
    id: str  # NODE:INDEX
    kind: str
    name: str
    uuid: str
    memory_total: int
    state: GpuState
    reading: GpuReport | None  # None while it is offline


def listed_gpus(reports: Reports) -> list[ListedGpu]:
    readings = {(node, gpu.uuid): gpu for node, report in reports.items() for gpu in report.gpus}
    claims = defaultdict(list)
    for gpu_id, exclusive in Lease.objects.filter(state__in=Lease.OPEN).values_list("gpu_id", "exclusive"):
        claims[gpu_id].append(exclusive)
    rows = Gpu.objects.filter(present=True).values_list(
        "id", "node_id", "kind", "name", "uuid", "memory_total", "drained", "withdrawn", "index", named=True
    )
    listed = []
    for row in rows:
        key, node, kind, name, uuid, memory, *_, index = row
        reading = readings.get((node, uuid))
        state = views.gpu_state(cast(Gpu, row), reading, claims.get(key, ()))
        listed.append(ListedGpu(node, f"{node}:{index}", kind, name, uuid, memory, state, reading))
    return listed
