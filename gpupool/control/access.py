"""Who may see and do what. To a user, other users' sessions do not exist."""

from django.contrib.auth.models import User
from django.db.models import QuerySet

from gpupool.control import lookups
from gpupool.control.failures import Forbidden, NotFound
from gpupool.control.ledger.sessions import has_ended
from gpupool.control.models import Move, Session
from gpupool.errors import PoolError
from gpupool.scheduling.pool import listing
from gpupool.wire import api
from gpupool.wire.people import Role


def is_operator(user: User) -> bool:
    return user.is_staff


def role_of(user: User) -> Role:
    """Needs no query for a request's user, who is loaded with `viewer`."""
    return "operator" if is_operator(user) else "viewer" if hasattr(user, "viewer") else "user"


def sees_everything(user: User) -> bool:
    return role_of(user) != "user"


def may_run_programs(user: User) -> bool:
    return user.is_active and role_of(user) != "viewer"


def identity(user: User) -> api.User:
    return api.User(user.username, is_operator(user), role_of(user))


def require_operator(user: User, deed: str) -> None:
    if not is_operator(user):
        raise Forbidden(f"only an operator may {deed}. Ask one to do it.")


def visible_sessions(user: User, *, ended_too: bool) -> QuerySet[Session]:
    sessions = Session.objects.all() if sees_everything(user) else Session.objects.filter(user=user)
    return (
        sessions.exclude(state=Session.State.GRANTING)
        if ended_too
        else sessions.filter(state__in=Session.LIVE)
    )


def find_session(user: User, reference: str) -> Session:
    """By its id, or else by the name of one of the user's own that is live."""
    for named_by_id in lookups.sessions([reference]):
        if named_by_id.state != Session.State.GRANTING and (
            sees_everything(user) or named_by_id.user == user
        ):
            return named_by_id
    visible = visible_sessions(user, ended_too=True)
    # A job goes by the id of its rank 0, which may be yet to come.
    if session := visible.filter(gang=reference).first():
        return session
    named = visible.filter(user=user, name=reference)
    live = list(named.filter(state__in=Session.LIVE))
    if len(live) > 1 and live[0].gang_id and len({session.gang_id for session in live}) == 1:
        raise PoolError(
            f"{reference!r} names {len(live)} ranks of the job {live[0].gang_id}. "
            "Give the job's id, or a rank's from `gpupool ps`."
        )
    if len(live) > 1:
        ids = listing([session.id for session in live])
        raise PoolError(f"{len(live)} of your sessions are named {reference!r} ({ids}). Give the id instead.")
    if live:
        return live[0]
    if latest := named.last():
        raise has_ended(latest)
    if others := [session.id for session in visible.filter(name=reference, state__in=Session.LIVE)]:
        raise NotFound(
            f"you have no session {reference!r}. Give another user's by its id: {listing(others)}."
        )
    raise NotFound(f"you have no session with the id or name {reference[:255]!r}. `gpupool ps` lists them.")


def find_move(user: User, move_id: str) -> Move:
    moves = Move.objects.filter(session__in=visible_sessions(user, ended_too=True)).select_related("session")
    if move := moves.exclude(state=Move.State.GRANTING).filter(id=move_id).first():
        return move
    raise NotFound(f"you have no move {move_id[:255]!r}. `gpupool ps --all --json` lists them.")


def require_owner(user: User, session: Session) -> None:
    if session.user_id != user.id:
        raise Forbidden(
            f"only its owner's `gpupool run` may speak for {session}. Ask the owner to act on it."
        )
