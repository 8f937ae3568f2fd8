"""What a change to the ledger leaves for the controller to do once it is committed."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from gpupool.control.models import Lease


@dataclass
class Effects:
    revoked: list[tuple[str, str]] = field(default_factory=list)  # node and lease
    changed_sessions: set[str] = field(default_factory=set)


def end_leases(effects: Effects, leases: Iterable[Lease]) -> None:
    for lease in leases:
        if lease.state != Lease.State.ENDED:
            lease.state = Lease.State.ENDED
            lease.secret = ""
            lease.save(update_fields=["state", "secret"])
            effects.revoked.append((lease.gpu.node_id, lease.id))
            effects.changed_sessions.add(lease.session_id)
