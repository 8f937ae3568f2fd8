"""The rules that bring a remote vGPU closer to its program."""

from collections.abc import Iterator

from gpupool.scheduling.gpu import Gpu
from gpupool.scheduling.rules.situation import Action, Placed, Situation
from gpupool.sizes import format_size
from gpupool.wire.nodes import Activity
from gpupool.wire.rules import GoHome, Network

# Even a program that is quiet now will use the network again, and its leaving frees a GPU for another.
LEAST_SAVING = 0.05


def go_home(rule: GoHome, situation: Situation) -> Iterator[Action]:
    for placed in _remote(situation, with_room_at_home=True, spare_pinned=True):
        free = (gpu for gpu in situation.destinations(placed, placed.request.home) if not gpu.sharers)
        if home := situation.best_destination(placed, free):
            share = situation.activity_of(placed).network_share
            reason = f"{home.id} is free at home, and it loses {share:.0%} of its time to the network"
            numbers = {"wait_percent": round(100 * share, 1)}
            yield Action(
                "move", situation.gpu_of(placed), reason, numbers, placed, home, max(share, LEAST_SAVING)
            )


def network(rule: Network, situation: Situation) -> Iterator[Action]:
    for placed in _remote(situation, with_room_at_home=False, spare_pinned=rule.spare_pinned):
        activity = situation.activity_of(placed)
        if (passed := _passed(rule, activity)) and (found := _closer_gpu(situation, placed)):
            destination, saving = found
            yield Action("move", situation.gpu_of(placed), *passed, placed, destination, saving)


def _remote(situation: Situation, with_room_at_home: bool, spare_pinned: bool) -> list[Placed]:
    """Those that lose most to the network first."""
    with_room = situation.pool.nodes_with_room
    hopeful = (
        [each for each in situation.placed if each.request.home in with_room]
        if with_room_at_home
        else situation.placed
    )
    remote = [
        each
        for each in hopeful
        if situation.is_guest(each) and not (spare_pinned and each.pinned) and situation.is_free_to_move(each)
    ]
    return sorted(
        remote, key=lambda each: (-situation.activity_of(each).network_share, each.started_at, each.vgpu)
    )


def _passed(rule: Network, activity: Activity) -> tuple[str, dict[str, float]] | None:
    percent = round(100 * activity.network_share, 1)
    if rule.wait_percent is not None and percent >= rule.wait_percent:
        reason = (
            f"it loses {percent:g}% of its time to the network, and the threshold is {rule.wait_percent}%"
        )
        return reason, {"wait_percent": percent, "threshold": rule.wait_percent}
    if rule.traffic is not None and activity.traffic >= rule.traffic:
        reason = (
            f"it sends {format_size(activity.traffic)}/s, and the threshold is {format_size(rule.traffic)}/s"
        )
        return reason, {"traffic": activity.traffic, "threshold": rule.traffic}
    if rule.launches is not None and activity.launches >= rule.launches:
        reason = f"it has made {activity.launches:,} launches, and the threshold is {rule.launches:,}"
        return reason, {"launches": activity.launches, "threshold": rule.launches}
    return None


def _closer_gpu(situation: Situation, placed: Placed) -> tuple[Gpu, float] | None:
    """At home unless sharing there would cost more, else a free one over a link that is twice as fast."""
    request, source = placed.request, situation.gpu_of(placed)
    share = max(situation.activity_of(placed).network_share, LEAST_SAVING)
    if request.home and (
        home := situation.best_destination(placed, situation.destinations(placed, request.home))
    ):
        # Beside a neighbour that keeps the GPU busy, a program gets half of it.
        saving = share - ((home.load_percent or 0) / 200 if home.sharers else 0)
        if saving > 0:
            return home, saving
    if (now := request.link_costs.get(source.node)) is None:
        return None
    nodes = [node for node, cost in request.link_costs.items() if cost <= now - 1]
    free = (gpu for node in nodes for gpu in situation.destinations(placed, node) if not gpu.sharers)
    best = situation.best_destination(placed, free)
    return (best, share * (1 - 2 ** (request.cost_of_link(best.node) - now))) if best else None
