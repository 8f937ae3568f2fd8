"""Turns rows and readings into what the scheduler decides on."""

from collections import Counter, defaultdict

from gpupool.control.models import Gpu, Lease, Move, Node
from gpupool.control.presence import Reports
from gpupool.scheduling import pool as scheduling


def pool(reports: Reports) -> scheduling.Pool:
    claims = defaultdict(list)
    for lease in Lease.objects.filter(state__in=Lease.OPEN):
        claims[lease.gpu_id].append(claim_of(lease))
    # Readings do not show yet the memory of the vGPUs that are on their way back.
    arriving: Counter[int] = Counter()
    resumes = Move.objects.filter(kind=Move.Kind.RESUME, state__in=Move.OPEN, destination__isnull=False)
    for gpu_id, size in resumes.values_list("destination__gpu_id", "source__parked_bytes"):
        arriving[gpu_id] += size
    readings = {(node, gpu.uuid): gpu for node, report in reports.items() for gpu in report.gpus}
    libraries = {
        node: frozenset(library for held in report.library_sets for library in held.libraries)
        for node, report in reports.items()
    }

    def describe(gpu: Gpu) -> scheduling.Gpu:
        reading = readings.get((gpu.node_id, gpu.uuid))
        used = (reading.memory_used or 0) if reading else 0
        failure = reading.self_test if reading and reading.self_test.state == "failed" else None
        return scheduling.Gpu(
            node=gpu.node_id,
            index=gpu.index,
            model=gpu.name,
            memory_total=gpu.memory_total,
            load_percent=reading.load_percent if reading else None,
            claims=tuple(claims[gpu.id]),
            fault=(failure.reason or "") if failure else None,
            real=gpu.kind == "gpu",
            libraries=libraries.get(gpu.node_id, frozenset()),
            drained=gpu.drained,
            memory_free=max(0, gpu.memory_total - used - arriving[gpu.id]),
        )

    names = Node.objects.exclude(public_key=None).values_list("name", flat=True)
    gpus = tuple(map(describe, Gpu.objects.filter(present=True)))
    return scheduling.Pool({name: name in reports for name in names}, gpus)


def claim_of(lease: Lease) -> scheduling.Claim:
    return scheduling.Claim(lease.exclusive, lease.memory)


def gpu_of(lease: Lease) -> scheduling.Gpu:
    """Its name and model alone, since it may have left the pool."""
    return scheduling.Gpu(lease.gpu.node_id, lease.gpu.index, lease.gpu.name, lease.gpu.memory_total)
