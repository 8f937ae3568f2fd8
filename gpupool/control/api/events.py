"""Reading the log of events."""

from django.http import HttpResponse
from ninja import Router

from gpupool.control import access, event_views
from gpupool.control.api.auth import UserRequest
from gpupool.control.api.bodies import reply
from gpupool.control.api.described import described
from gpupool.control.database import query
from gpupool.control.failures import BadRequest
from gpupool.wire.events import MAX_EVENTS_PAGE, EventView, Subject

router = Router()


@router.get("/events")
@described(gives=list[EventView])
async def list_events(
    request: UserRequest,
    session: str | None = None,
    node: str | None = None,
    subject: Subject | None = None,
    problems: bool = False,
    before: int | None = None,
    limit: int = 100,
) -> HttpResponse:
    """Gives a page of events, newest first. A user sees those of nodes, and of the user's own sessions."""
    if not 1 <= limit <= MAX_EVENTS_PAGE:
        raise BadRequest(f"`limit` must be from 1 to {MAX_EVENTS_PAGE}. Get more pages with `before`.")
    if before is not None and before < 1:
        raise BadRequest("`before` must be an event's id. Give the last one of the page before.")
    rows = event_views.visible(None if access.sees_everything(request.auth) else request.auth.username)
    wanted = {"session": session, "node": node, "subject": subject, "id__lt": before}
    if problems:
        rows = rows.filter(level__in=("warning", "error"))
    rows = rows.filter(**{name: value for name, value in wanted.items() if value})
    return reply(await query(event_views.newest, rows, limit))
