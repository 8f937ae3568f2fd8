"""The `gpupool` command, and the way in to `mrcudaexec`."""

import gc
import os
import signal
import sys

from gpupool.cli.output import complain
from gpupool.enclosing_session import leave_enclosing_session
from gpupool.errors import WRAPPER_FAILURE, PoolError
from gpupool.supported_systems import exit_unless_supported


def main() -> None:
    command = sys.argv[1] if len(sys.argv) > 1 else ""
    # Under these, the small exit statuses are the program's.
    wraps = command in ("run", "alloc")
    own_failure = WRAPPER_FAILURE if wraps else 1
    exit_unless_supported(own_failure)
    leave_enclosing_session()
    if command in ("up", "demo", "server"):  # their pool is on this machine
        os.environ.pop("GPUPOOL_PROXY", None)
    try:
        if wraps:
            # Searching the modules for garbage, now and at exit, would cost a fifth of a short run.
            gc.disable()
            from gpupool.cli import run

            gc.freeze()
            gc.enable()
            status = (run.run if command == "run" else run.alloc)(sys.argv[2:])
        else:
            from gpupool.cli.commands import dispatch

            status = dispatch(command)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough. Python would complain again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 128 + signal.SIGPIPE
    except (PoolError, OSError) as error:
        complain(str(error))
        status = own_failure
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    gc.freeze()  # spares the exit a search for garbage
    sys.exit(status)


def mrcudaexec() -> None:
    exit_unless_supported(WRAPPER_FAILURE)
    from gpupool.older_tools import mrcudaexec as command

    command.main()
