"""One random program: run with disturbances, then without, and compared."""

from pathlib import Path
from random import Random

from tests.random_programs.cluster import HOME, NODES
from tests.random_programs.disturber import DISTURBANCES, Disturber
from tests.sessions.runs import Run
from tools.toolkit import build_program

SOURCE = Path(__file__).parents[1] / "programs" / "random_calls.cu"


class Mismatch(AssertionError):
    pass


def build(folder):
    return build_program(SOURCE, folder / SOURCE.stem)


def _results(run):
    """Lets it end. Each thread's steps and checksum."""
    output, _ = run.wrapper.communicate("\n", timeout=150)
    assert run.wrapper.returncode == 0, f"the program ended with status {run.wrapper.returncode}"
    return [tuple(line.split()) for line in output.splitlines()]


def _disturb(disturber, dice, moves, kinds):
    """Each kind at least once, in a random order. Plain moves then make up for those that failed."""
    plan = [*kinds, *dice.choices(kinds, k=max(0, moves - len(kinds)))]
    dice.shuffle(plan)
    while plan or disturber.totals["moves done"] < moves:
        # Dice of its own, so that how one disturbance went does not change the next.
        disturber.disturb(plan.pop() if plan else "move", Random(dice.random()))


def run_trial(cluster, program, seed, moves, kinds=DISTURBANCES):
    """Returns the totals of what was done, with at least `moves` moves, or raises with what led there."""
    dice = Random(seed)
    threads, start = dice.randint(2, 4), dice.choice(NODES)
    run = Run(cluster.client, program, seed, *"-" * threads, node=start)
    disturber = Disturber(cluster, run)
    try:
        run.at_checkpoint()
        _disturb(disturber, dice, moves, kinds)
        disturbed = _results(run)
        assert len(disturbed) == threads
        cluster.check_nothing_is_left()

        disturber.history.append("the undisturbed run")
        run = Run(cluster.client, program, seed, *(steps for steps, _ in disturbed), node=HOME)
        if (undisturbed := _results(run.at_checkpoint())) != disturbed:
            raise Mismatch(f"steps and checksums were {disturbed}, but undisturbed {undisturbed}")
        cluster.check_nothing_is_left()
    except Exception as error:
        story = [f"seed {seed}, from {start}", *disturber.history, run.stderr, cluster.log_tails()]
        error.add_note("\n".join(story))
        raise
    finally:
        run.wrapper.terminate()
    disturber.totals.update(programs=1, steps=sum(int(steps) for steps, _ in disturbed))
    return disturber.totals
