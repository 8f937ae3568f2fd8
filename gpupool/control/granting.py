"""Asks agents to accept leases, and remembers which are too new to be expected in a report."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence

from gpupool.errors import PoolError
from gpupool.wire.nodes import REPORT_SECONDS, Grant, GrantAnswer, Resize

ANSWER_SECONDS = 5.0
# What is sent to an agent that is restarting is lost, and a repeated grant changes nothing.
REPEAT_SECONDS = 1.0
# A report may have been put together before a grant that was answered ahead of it.
UNLISTED_SECONDS = 3 * REPORT_SECONDS


class NotGranted(PoolError):
    def __init__(self, lease: str, reason: str, advice: str) -> None:
        super().__init__(f"{reason}. {advice}")
        self.lease, self.reason = lease, reason


class Granting:
    def __init__(
        self,
        send: Callable[[str, Grant | Resize], Awaitable[None]],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._send = send
        self._clock = clock
        self._answers: dict[tuple[str, str], asyncio.Future[GrantAnswer]] = {}
        self._unlisted: dict[str, float] = {}  # when each was accepted

    async def ask(self, grants: Sequence[tuple[str, Grant | Resize]]) -> None:
        """Returns once every node has accepted its grant, or raises."""
        loop = asyncio.get_running_loop()
        answers = {(node, grant.lease): loop.create_future() for node, grant in grants}
        self._answers.update(answers)
        try:
            deadline, unanswered = loop.time() + ANSWER_SECONDS, grants
            while unanswered and (left := deadline - loop.time()) > 0:
                for node, grant in unanswered:
                    await self._send(node, grant)
                await asyncio.wait(answers.values(), timeout=min(left, REPEAT_SECONDS))
                unanswered = [
                    (node, grant) for node, grant in grants if not answers[node, grant.lease].done()
                ]
        finally:
            for asked in answers:
                del self._answers[asked]
        for node, grant in grants:
            answer, is_new = answers[node, grant.lease], isinstance(grant, Grant)
            if not answer.done():
                silence = f"{node} did not answer the request for a {'lease' if is_new else 'new limit'}"
                raise NotGranted(
                    grant.lease, f"{silence} in {ANSWER_SECONDS:g} s", "Check its agent, and try again."
                )
            if (refusal := answer.result().refusal) is not None:
                why = " ".join(refusal.split())[:500].rstrip(".")
                advice = "Try again, or choose another node." if is_new else "The old one stands."
                raise NotGranted(
                    grant.lease, f"{node} refused the {'lease' if is_new else 'new limit'} ({why})", advice
                )

    def answered(self, node: str, answer: GrantAnswer) -> None:
        waiting = self._answers.get((node, answer.lease))
        if waiting is not None and not waiting.done():
            self._unlisted[answer.lease] = self._clock()
            waiting.set_result(answer)

    def listed(self, leases: Iterable[str]) -> None:
        """Once a report has listed a lease, its absence from a later one counts."""
        for lease in leases:
            self._unlisted.pop(lease, None)

    def still_new(self) -> Collection[str]:
        """The leases whose absence from a report means nothing yet."""
        oldest = self._clock() - UNLISTED_SECONDS
        self._unlisted = {lease: accepted for lease, accepted in self._unlisted.items() if accepted > oldest}
        return set(self._unlisted)
