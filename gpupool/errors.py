"""The one exception whose text is meant for the user."""


class PoolError(Exception):
    """Says what failed, why, and what to do next, in one line. Commands print it after `gpupool: `."""
