"""Moves that begin at one checkpoint and end at the next, so that the destination has to catch up."""

from itertools import cycle

from tests.support.pool import wait_until


def held_move(run, to, hold):
    """`hold` is a file in the run's GPUPOOL_TEST_HOLDS. The move goes on once it is removed."""
    hold.with_suffix(".reached").unlink(missing_ok=True)
    hold.touch()
    move = run.start_move(to)
    wait_until(hold.with_suffix(".reached").exists, f"the move to reach {hold.name}", timeout=90)
    return move


def finish_straddled(run, hold, route):
    """Returns how many moves were done."""
    places, move, done = cycle(route), None, 0
    while run.reach_checkpoint():
        if move:
            hold.unlink()
            assert run.outcome(move).reason is None
            done += 1
        move = held_move(run, next(places), hold)
        run.go_on()
    run.finish_well()
    return done
