"""Turns a node's report into samples."""

from collections.abc import Iterable, Mapping

from gpupool.control.history.points import Sample
from gpupool.wire.nodes import Report

GpuSample = tuple[int | None, int | None, int | None, float | None, int, int | None]

_OF_THE_CARD = 4  # this many of a sample's readings; the rest are of its leases


def of_gpus(report: Report, gpu_of_lease: Mapping[str, str]) -> dict[str, GpuSample]:
    """By UUID."""
    leases: dict[str, int] = {}
    traffic: dict[str, int] = {}
    for lease in report.leases:
        if uuid := gpu_of_lease.get(lease):
            leases[uuid] = leases.get(uuid, 0) + 1
            if activity := report.activity.get(lease):
                traffic[uuid] = traffic.get(uuid, 0) + activity.traffic
    return {
        gpu.uuid: (
            gpu.load_percent,
            gpu.memory_used,
            gpu.temperature_c,
            gpu.power_w,
            leases.get(gpu.uuid, 0),
            traffic.get(gpu.uuid) if gpu.uuid in leases else 0,
        )
        for gpu in report.gpus
    }


def together(samples: Iterable[Sample]) -> Sample:
    """Of one GPU or more: the mean load, the hottest temperature, and the sums of the rest."""
    load, memory, temperature, power, leases, traffic = (
        [value for value in column if value is not None] if None in column else column
        for column in zip(*samples, strict=True)
    )
    return (
        sum(load) / len(load) if load else None,
        sum(memory) if memory else None,
        max(temperature) if temperature else None,
        sum(power) if power else None,
        sum(leases),
        sum(traffic) if traffic else None,
    )


def of_pool(cards: Iterable[Sample], nodes: Iterable[Sample]) -> Sample:
    """Several nodes may list one card. It counts once, and the leases that each has granted all count."""
    return together(cards)[:_OF_THE_CARD] + together(nodes)[_OF_THE_CARD:]
