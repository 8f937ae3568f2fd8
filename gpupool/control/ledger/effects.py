"""What a change to the ledger leaves for the controller to do once it is committed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from gpupool.control.models import Lease

P = ParamSpec("P")
T = TypeVar("T")


@dataclass
class Effects:
    revoked: list[tuple[str, str]] = field(default_factory=list)  # node and lease
    changed_sessions: set[str] = field(default_factory=set)


class Commit(Protocol):
    """Makes a change in one transaction, and then has its effects."""

    async def __call__(
        self, change: Callable[Concatenate[Effects, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T: ...


def end_leases(effects: Effects, leases: Iterable[Lease]) -> None:
    for lease in leases:
        if lease.state != Lease.State.ENDED:
            lease.state = Lease.State.ENDED
            lease.secret = ""
            lease.save(update_fields=["state", "secret"])
            effects.revoked.append((lease.gpu.node_id, lease.id))
            effects.changed_sessions.add(lease.session_id)
