"""Copying ahead, in rounds while the program runs, and what those tell of the pause to come."""

import time
from dataclasses import dataclass

from gpupool.client.moves.attempt import Attempt

SAMPLE_BYTES = 32 << 20
ALL_BYTES = 1 << 62
# Long enough for most programs to have touched all that a step of theirs changes.
WATCHING_SECONDS = 0.1
NEGLIGIBLE_BYTES = 1 << 20
NEGLIGIBLE_MS = 10.0
WORTHWHILE_SHARE = 0.75
MOST_ROUNDS = 12


@dataclass(frozen=True)
class Round:
    """Of all processes together."""

    due: int
    sent: int
    changed: int
    unhashed: int
    sending_ms: float
    fixed_ms: float  # what the last round would take with nothing to send
    made_objects: bool

    def gains_on(self, earlier: "Round") -> bool:
        return earlier.sent < earlier.due or NEGLIGIBLE_BYTES < self.due < earlier.due * WORTHWHILE_SHARE

    def pause_ms(self, due: int, rate: int | None) -> float:
        return round(self.fixed_ms + ((due + self.unhashed) / rate * 1000 if rate else 0), 1)


class CopyAhead:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._rounds: list[Round] = []

    def estimate(self) -> None:
        """Makes the program's objects at the destination, and samples the link and the program's writes."""
        if (first := self._round(SAMPLE_BYTES)).sent < first.due:
            time.sleep(max(0, WATCHING_SECONDS - first.sending_ms / 1000))
        # A short sample shows the link's latency more than its rate.
        second = self._round(max(SAMPLE_BYTES, int((self._attempt.rate or 0) * WATCHING_SECONDS)))
        self._attempt.estimated_pause_ms = second.pause_ms(second.changed, self._attempt.rate)

    def copy(self) -> float:
        """Until a round no longer gains. Returns the pause that is then to be expected."""
        while len(self._rounds) < MOST_ROUNDS:
            earlier, last = self._rounds[-2:]
            is_whole = last.sent == last.due
            if (
                is_whole
                and not last.made_objects
                and (last.due <= NEGLIGIBLE_BYTES or not last.gains_on(earlier))
            ):
                break
            self._round(ALL_BYTES)
        return self._rounds[-1].pause_ms(self._rounds[-1].due, self._attempt.rate)

    def _round(self, most_bytes: int) -> Round:
        self._attempt.for_all(lambda part: part.send(most_bytes))
        timed = [(part.latest, part.latest_ms) for part in self._attempt.parts]
        # The rest is mostly round trips, of which the last round has as many.
        rest_ms = max(
            (ms - each.objects_ms - each.survey_ms - each.sending_ms for each, ms in timed), default=0
        )
        latest = Round(
            due=sum(each.due for each, _ in timed),
            sent=sum(min(each.due, most_bytes) for each, _ in timed),
            changed=sum(each.changed for each, _ in timed),
            unhashed=sum(each.unhashed for each, _ in timed),
            sending_ms=max((each.sending_ms for each, _ in timed), default=0),
            fixed_ms=rest_ms + 2 * sum(each.survey_ms for each, _ in timed),
            made_objects=any(each.objects_ms > NEGLIGIBLE_MS + 2 * rest_ms for each, _ in timed),
        )
        self._rounds.append(latest)
        # The first is slowed by buffers that come into use.
        largest = max(reversed(self._rounds), key=lambda each: each.sent)
        if largest.sent and largest.sending_ms:
            self._attempt.rate = int(largest.sent / largest.sending_ms * 1000)
        return latest
