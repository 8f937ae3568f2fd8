"""Asks agents for the leases that queued resumes can have."""

import logging
from collections.abc import Callable

from gpupool.control.database import query
from gpupool.control.granting import Granting
from gpupool.control.ledger import resumes
from gpupool.control.ledger.effects import Commit
from gpupool.control.presence import Presence
from gpupool.errors import PoolError

log = logging.getLogger(__name__)

# For so long, an agent that has refused a resume a GPU is not asked the same again.
REFUSED_SECONDS = 3.0


class Resuming:
    def __init__(
        self, commit: Commit, granting: Granting, presence: Presence, clock: Callable[[], float]
    ) -> None:
        self._commit = commit
        self._granting = granting
        self._presence = presence
        self._clock = clock
        self._refused: dict[tuple[str, str], tuple[float, str]] = {}  # by move and GPU: when, and why

    async def grant_what_fits(self) -> None:
        oldest = self._clock() - REFUSED_SECONDS
        self._refused = {asked: refusal for asked, refusal in self._refused.items() if refusal[0] > oldest}
        refusals = {asked: reason for asked, (_, reason) in self._refused.items()}
        while await query(lambda: resumes.waiting().exists()):
            offer = await self._commit(resumes.offer_next, self._presence.reports(), refusals)
            if offer is None:
                return
            try:
                await self._granting.ask([(offer.node, offer.grant)])
            except PoolError as refusal:
                log.info("move %s stays queued: %s", offer.move, refusal)
                reason = refusals[offer.move, offer.gpu] = str(refusal).rpartition(". ")[0]  # less its advice
                self._refused[offer.move, offer.gpu] = (self._clock(), reason)
                await self._commit(resumes.withdraw, offer)
            else:
                await self._commit(resumes.confirm, offer)
