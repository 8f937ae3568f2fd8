"""The process behind `crowd`: `python -m benchmarks.panel.stand_ins NODES GPUS_EACH SESSIONS`."""

import resource
import sys

from gpupool.control.startup import prepare_database, set_up_django

_FILES_A_NODE, _OTHER_FILES = 2, 200


def main() -> None:
    nodes, gpus_each, sessions = map(int, sys.argv[1:])
    usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if (needed := _FILES_A_NODE * nodes + _OTHER_FILES) > most:
        sys.exit(
            f"gpupool: {nodes} stand-in agents need {needed} open files. Raise `ulimit -Hn` from {most}."
        )
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    set_up_django()
    prepare_database()

    from benchmarks.panel.running import play  # models can be imported only once Django is set up

    play(nodes, gpus_each, sessions, usual)


if __name__ == "__main__":
    main()
