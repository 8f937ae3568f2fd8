"""What batch systems' hooks say to the control plane, and to their own node's agent."""

from msgspec import Struct

# An agent that only borrows its GPUs gives its node this label.
BORROWED = "borrowed-gpus"


class NewBatchJob(Struct):
    """POST /api/batch/jobs, answered with a `BatchJobView`."""

    cluster: str
    job: str  # its id in that cluster
    user: str
    gpus: int
    add_user: bool = False  # if they have no account, make one with no password


class BatchJobView(Struct):
    """GET /api/batch/jobs lists these."""

    id: str  # of its allocation
    cluster: str
    job: str
    user: str


class ReadGuests(Struct, tag=True):
    """On the agent's UNIX socket. It reads the holds afresh, and answers with `Guests`."""

    job: str | None = None


class Guests(Struct, tag=True):
    count: int  # leases and self-tests that are still on the job's GPUs
    cards: dict[int, str]  # the UUID of each of the node's GPUs, by index
