"""The two ways in which an epoch ends."""


class LinkFault(Exception):
    """A gap, a bad seal or a missed heartbeat. A new epoch mends it."""


class Ended(Exception):
    """The relay's work is over. The text, if any, tells its neighbour why."""
