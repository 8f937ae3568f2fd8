"""As much of PBS's `pbs` module as the hook uses, after pbs_module(7B)."""

from collections import defaultdict
from dataclasses import dataclass, field

EXECJOB_BEGIN, EXECJOB_LAUNCH, EXECJOB_END, EXECJOB_ABORT, EXECHOST_PERIODIC, EVENT_ERROR = range(6)

current = None
configuration = {}
logged = []


class hold_types(str):
    pass


@dataclass
class Job:
    id: str
    gpupool: int | None = None
    exec_vnode: str = "(n1:ncpus=1)"
    euser: str = "nobody"
    is_on_its_first_node: bool = True
    Hold_Types: hold_types | None = None
    is_requeued: bool = False

    @property
    def Resource_List(self):
        return defaultdict(lambda: None, gpupool=self.gpupool)

    def in_ms_mom(self):
        return self.is_on_its_first_node

    def rerun(self):
        self.is_requeued = True


@dataclass
class Event:
    type: int
    job: Job | None = None
    env: dict = field(default_factory=dict)
    job_list: dict = field(default_factory=dict)
    rejection: str | None = None

    def accept(self):
        raise SystemExit

    def reject(self, message):
        self.rejection = message
        raise SystemExit


def event():
    return current


def get_pbs_conf():
    return configuration


def get_local_nodename():
    return "n1"


def logmsg(level, message):
    logged.append(message)
