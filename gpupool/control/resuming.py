"""Asks agents for the leases that queued resumes can have."""

import logging
from collections.abc import Callable

from gpupool.control.books import REFUSED_SECONDS, Books
from gpupool.control.granting import Granting, NotGranted
from gpupool.control.ledger import resumes

log = logging.getLogger(__name__)


class Resuming:
    def __init__(self, books: Books, granting: Granting, clock: Callable[[], float]) -> None:
        self._books = books
        self._granting = granting
        self._clock = clock
        self._refused: dict[tuple[str, str], tuple[float, str]] = {}  # by move and GPU: when, and why

    async def grant_what_fits(self) -> None:
        oldest = self._clock() - REFUSED_SECONDS
        self._refused = {asked: refusal for asked, refusal in self._refused.items() if refusal[0] > oldest}
        refusals = {asked: reason for asked, (_, reason) in self._refused.items()}
        while offer := await self._books.decide(resumes.offer_next, refusals):
            try:
                await self._granting.ask([(offer.node, offer.grant)])
                await self._books.commit(resumes.confirm, offer)
            except Exception as error:
                await self._books.insist(resumes.withdraw, offer)
                if not isinstance(error, NotGranted):
                    raise
                log.info("session %s: move %s stays queued: %s", offer.session, offer.move, error)
                reason = refusals[offer.move, offer.gpu] = error.reason
                self._refused[offer.move, offer.gpu] = (self._clock(), reason)
