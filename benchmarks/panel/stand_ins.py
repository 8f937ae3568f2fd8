"""The process behind `crowd`: `python -m benchmarks.panel.stand_ins PLAN`."""

import resource
import sys

import msgspec

from benchmarks.panel.messages import Plan
from gpupool.control.startup import prepare_database, set_up_django

_FILES_A_NODE, _OTHER_FILES = 2, 200


def main() -> None:
    plan = msgspec.json.decode(sys.argv[1], type=Plan)
    usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if (needed := _FILES_A_NODE * plan.nodes + plan.polls * plan.sessions + _OTHER_FILES) > most:
        sys.exit(
            f"gpupool: {plan.nodes} stand-in agents need {needed} open files. Raise `ulimit -Hn` from {most}."
        )
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    set_up_django()
    prepare_database()

    from benchmarks.panel.running import play  # models can be imported only once Django is set up

    play(plan, usual)


if __name__ == "__main__":
    main()
