"""What arrays and 3D copies do that a native run on one GPU cannot show."""

from tests.sessions.runs import Run


def test_arrays_count_against_the_memory_limit_and_start_as_zeros(pool, program):
    run = Run(pool, program("array_limit"), options=["--memory", "64M"]).at_checkpoint()
    run.move("local")
    run.finish_well()


def test_boxes_are_copied_between_two_gpus(pool, program):
    run = Run(pool, program("box_copies"), node=None, options=["--gpus", 2]).at_checkpoint()
    assert len(set(run.nodes)) == 2
    run.finish_well()
