"""Asks the rules in order, and holds back what would make sessions bounce."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import assert_never

from gpupool.durations import format_seconds
from gpupool.scheduling.pauses import expected_pause
from gpupool.scheduling.rules import closer, crowding
from gpupool.scheduling.rules.health import health
from gpupool.scheduling.rules.situation import Action, Placed, Situation
from gpupool.wire import rules
from gpupool.wire.rules import Rule

REMEMBERED_SECONDS = 86400
MOST_DOUBLINGS = 6
# A session is expected to go on for as long as it has run, but at least for this.
_LEAST_SECONDS_LEFT = 300


def decide(ordered: Iterable[Rule], situation: Situation, *, held_back_too: bool = False) -> list[Action]:
    """An earlier rule has the first call on a session and on a GPU."""
    situation = replace(situation, taken=set(situation.taken), promised=set())
    actions: list[Action] = []
    sessions: dict[str, str] = {}  # each with the rule that has it
    withdrawn: set[str] = set()
    for rule in (rule for rule in ordered if rule.enabled):
        for action in _proposals(rule, situation):
            action = replace(action, rule=rule.name)
            if action.placed is None:
                if action.gpu.id not in withdrawn:
                    withdrawn.add(action.gpu.id)
                    situation.taken.add(action.gpu.id)
                    actions.append(action)
            elif sessions.get(session := action.placed.session, rule.name) == rule.name:
                # Its vGPUs are ordered together, so that no queued job gets between them. They move in turn.
                action = _guarded(
                    rule, action, action.placed, situation, len(sessions) - (session in sessions)
                )
                if action.destination and action.destination.id in situation.promised:
                    continue  # its turn comes in a later round
                if action.held_back is None:
                    sessions[session] = rule.name
                    situation.promised |= {action.destination.id} if action.destination else set()
                if action.held_back is None or held_back_too:
                    actions.append(action)
                elif situation.moves_under_way + len(sessions) >= rule.at_once and not isinstance(
                    rule, rules.Health
                ):
                    break
    return actions


def _proposals(rule: Rule, situation: Situation) -> Iterator[Action]:
    """Lazy, so that each sees which GPUs the ones before it have taken."""
    match rule:
        case rules.GoHome():
            return closer.go_home(rule, situation)
        case rules.Network():
            return closer.network(rule, situation)
        case rules.Spread():
            return crowding.spread(rule, situation)
        case rules.ParkIdle():
            return crowding.park_idle(rule, situation)
        case rules.MakeRoom():
            return crowding.make_room(rule, situation)
        case rules.Health():
            return health(rule, situation)
    assert_never(rule)


def _guarded(rule: Rule, action: Action, placed: Placed, situation: Situation, started: int) -> Action:
    if (left := _cooling(rule, action, placed, situation.now)) > 0:
        return replace(action, held_back=f"it is cooling down for another {format_seconds(left)}")
    if action.saving is not None:
        gain = action.saving * max(situation.now - placed.started_at, _LEAST_SECONDS_LEFT)
        ends = [gpu.node for gpu in (action.gpu, action.destination) if gpu]
        pause = expected_pause(placed, situation.activity_of(placed).memory, ends)
        numbers = {**action.numbers, "gain_seconds": round(gain, 1), "pause_seconds": round(pause, 2)}
        # The move measures the pause for itself, and gives up if that is the longer after all.
        action = replace(action, numbers=numbers, max_pause_seconds=gain)
        if pause >= gain:
            lengths = f"{format_seconds(pause)} outweighs a gain of {format_seconds(gain)}"
            return replace(action, held_back=f"a pause of about {lengths}")
    if situation.moves_under_way + started >= rule.at_once:
        return replace(action, held_back=f"its cap of {rule.at_once} at once is reached")
    return action


def _cooling(rule: Rule, action: Action, placed: Placed, now: float) -> float:
    if isinstance(rule, rules.Health):
        times = () if len(placed.failed_at) == 1 else placed.failed_at
    else:
        times = placed.failed_at if action.deed == "park" else placed.moved_at
    if not (times := tuple(time for time in times if now - time < REMEMBERED_SECONDS)):
        return 0
    return max(times) + rule.cooldown_seconds * (1 << min(len(times) - 1, MOST_DOUBLINGS)) - now
