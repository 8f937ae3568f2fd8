"""What a change to the ledger leaves for the controller to do once it is committed."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from django.utils import timezone

from gpupool.control.models import Lease


@dataclass
class Effects:
    revoked: list[tuple[str, str]] = field(default_factory=list)  # node and lease
    # The snapshot reads these afresh, and nothing else.
    changed_sessions: set[str] = field(default_factory=set)
    changed_nodes: set[str] = field(default_factory=set)
    changed_rules: bool = False
    only_takes_room: bool = False  # so nobody else can start or move because of it
    # These are only shown. Nothing is decided on them.
    reworded_sessions: set[str] = field(default_factory=set)
    changed_rule_log: bool = False
    new_events: bool = False


def end_leases(effects: Effects, leases: Iterable[Lease]) -> None:
    for lease in leases:
        if lease.state != Lease.State.ENDED:
            lease.state = Lease.State.ENDED
            lease.secret = ""
            lease.save(update_fields=["state", "secret"])
            stop_the_clock(lease)
            effects.revoked.append((lease.gpu.node_id, lease.id))
            effects.changed_sessions.add(lease.session_id)


def start_the_clock(lease: Lease) -> None:
    if lease.session.allocation_id is None:
        Lease.objects.filter(id=lease.id, state__in=Lease.OPEN).update(used_from=timezone.now())


def stop_the_clock(lease: Lease) -> None:
    Lease.objects.filter(id=lease.id, used_from__isnull=False, used_until=None).update(
        used_until=timezone.now()
    )
