"""Tokens that serve only within one allocation, and end with it. `api.confinement` holds them to that."""

from gpupool.control import accounts
from gpupool.control.ledger.sessions import has_ended
from gpupool.control.models import Session
from gpupool.errors import PoolError


def issue(allocation: Session) -> str:
    """The secret, which is not kept."""
    require_allocation(allocation)
    return accounts.issue_token(allocation.user, f"allocation {allocation.id}", allocation=allocation)[1]


def require_allocation(session: Session) -> None:
    if not session.is_allocation:
        raise PoolError(f"{session} is a program, not an allocation. `gpupool alloc --detach` makes one.")
    if session.ended_at is not None:
        raise has_ended(session)
