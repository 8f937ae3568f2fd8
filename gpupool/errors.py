"""The one exception whose text is meant for the user."""

# The exit status of `gpupool run` for failures that are not the program's.
WRAPPER_FAILURE = 125


class PoolError(Exception):
    """Says what failed, why, and what to do next, in one line. Commands print it after `gpupool: `."""
