"""What a centre's users run, and where it lies at the start."""

import random
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from benchmarks.panel.centre import AT_QUOTA, GROUPS, SCARCE, Host
from benchmarks.scheduling.crowd import GIB
from gpupool.wire.api import Wishes

_PROGRAMS = {
    "astro": {
        "nbody-{n}": "./nbody --particles 4000000 --snapshot ics/halo{n}.hdf5",
        "lensing-{n}": "python fit_lens.py --tile {n} --chains 16",
    },
    "bio": {
        "fold-{n}": "python predict.py --fasta targets/T{n}.fasta --recycles 6",
        "basecall-{n}": "dorado basecaller sup runs/flowcell{n}/",
        "refine3d-{n}": "relion_refine --i particles{n}.star --auto_refine --gpu",
    },
    "chem": {
        "md-ligand{n}": "gmx mdrun -deffnm ligand{n} -nb gpu -pme gpu",
        "dft-slab{n}": "pw.x -in slab{n}.scf.in",
    },
    "climate": {
        "ensemble-{n}": "python forecast.py --member {n} --lead-days 10",
        "downscale-{n}": "python downscale.py --region alps --seed {n}",
    },
    "nlp": {
        "finetune-{n}": "python finetune.py --config configs/lora-7b.yaml --seed {n}",
        "embed-shard{n}": "python embed.py --shard {n} --batch-size 512",
        "notebook-{n}": "python -m ipykernel_launcher -f kernel-{n}.json",
    },
    "vision": {
        "vit-sweep{n}": "python train.py --model vit_b16 --lr 3e-4 --trial {n}",
        "segment-{n}": "python segment.py --split val --fold {n}",
    },
    "course": {"exercise-{n}": "python exercise.py --epochs 20 --seed {n}"},
}
_USERS = [user for members in GROUPS.values() for user in members]
_REMOTE_SHARE = 1 / 3
_TRIES = 30


@dataclass
class Job:
    user: str
    name: str
    command: list[str]
    wishes: Wishes
    home: Host | None
    host: Host | None = None  # None while it is queued
    indices: list[int] = field(default_factory=list)  # of its GPUs there
    # A passing one ends when the churn gets to it.
    fate: Literal["lasting", "passing", "parked", "queued"] = "lasting"


def new_job(dice: random.Random, wishes: Wishes, home: Host | None, user: str | None = None) -> Job:
    user = user or dice.choice(_USERS)
    name, command = dice.choice(list(_PROGRAMS[user.partition("-")[0]].items()))
    number = dice.randrange(1, 1000)
    return Job(user, name.format(n=number), command.format(n=number).split(), wishes, home)


def jobs(hosts: list[Host], count: int) -> list[Job]:
    dice, floor = random.Random(2), _Floor(hosts)
    found = _on_the_scarce(dice, hosts, count // 2)
    queued = min(count // 10, 36) if found else 0
    rest = count - len(found) - queued
    parked, passing = min(rest // 10, max(1, rest // 200)), max(rest // 10, min(rest // 3, 10))
    for number in range(rest):
        is_passing = number >= rest - passing
        is_remote = int((number + 1) * _REMOTE_SHARE) > int(number * _REMOTE_SHARE)
        job = floor.place(dice, is_remote, is_passing, AT_QUOTA if number == parked else None)
        job.fate = "passing" if is_passing else "parked" if number < parked else "lasting"
        found.append(job)
    return found + [_queued(dice, hosts, number) for number in range(queued)]


def _on_the_scarce(dice: random.Random, hosts: list[Host], at_most: int) -> list[Job]:
    """One that has all the GPUs of each, or none if that would take too many."""
    found = []
    for host in (host for host in hosts if host.model == SCARCE):
        job = new_job(dice, Wishes(gpus=len(host.uuids), exclusive=True), host)
        job.host, job.indices = host, host.in_service
        found.append(job)
    return found if len(found) <= at_most else []


def _queued(dice: random.Random, hosts: list[Host], number: int) -> Job:
    """For something that does not come free by itself."""
    home, user = dice.choice([host for host in hosts if host.in_service]), None
    if number % 6 == 1:
        wishes, user = Wishes(gpus=1), AT_QUOTA
    elif number % 6 == 2:
        wishes = Wishes(gpus=1, node=dice.choice([host.name for host in hosts if host.drained]))
    else:
        gpus = min(dice.choice([1, 2, 4, 8]), len(home.uuids))
        wishes = Wishes(gpus=gpus, models=[SCARCE.short.upper()], exclusive=True)
    job = new_job(dice, wishes, home, user)
    job.fate = "queued"
    return job


class _Floor:
    """Which GPUs are taken so far."""

    def __init__(self, hosts: list[Host]) -> None:
        self._hosts = [host for host in hosts if host.model != SCARCE and host.in_service]
        # Some racks are busy and some are quiet.
        racks = {host.labels[-1]: random.Random(host.labels[-1]).random() for host in self._hosts}
        self._weights = [0.1 + racks[host.labels[-1]] ** 2 for host in self._hosts]
        # The last of each node stays free, so that a session can be moved there.
        self._free = {host.name: host.in_service[:-1] or host.in_service for host in self._hosts}
        self._shared: list[tuple[Host, int]] = []
        self._reserved: Counter[tuple[str, int]] = Counter()

    def place(self, dice: random.Random, is_remote: bool, is_small: bool, user: str | None) -> Job:
        # The first is shared, so that there is always a GPU for one more.
        is_small |= not self._shared
        wishes = Wishes(gpus=1 if is_small else dice.choices([1, 2, 4], [14, 4, 2])[0])
        wishes.exclusive = not is_small and dice.random() < 0.3
        if not wishes.exclusive and dice.random() < 0.5:
            wishes.memory = dice.choice([2, 4, 6, 8]) * GIB
        found = None if self._shared and dice.random() < 0.1 else self._take_free(dice, wishes)
        host, indices = found or self._share(dice, wishes)
        for index in indices:
            self._reserved[host.name, index] += wishes.memory or 0
        job = new_job(dice, wishes, self._home(dice, host, wishes) if is_remote else host, user)
        job.host, job.indices = host, indices
        return job

    def _take_free(self, dice: random.Random, wishes: Wishes) -> tuple[Host, list[int]] | None:
        count = wishes.gpus or 1
        for host in dice.choices(self._hosts, self._weights, k=_TRIES):
            if len(free := self._free[host.name]) >= count:
                indices, free[:] = free[:count], free[count:]
                self._shared += [] if wishes.exclusive else [(host, index) for index in indices]
                return host, indices
        return None

    def _share(self, dice: random.Random, wishes: Wishes) -> tuple[Host, list[int]]:
        host, index = dice.choice(self._shared)
        wishes.gpus, wishes.exclusive = 1, False
        if self._reserved[host.name, index] + (wishes.memory or 0) > host.model.memory // 2:
            wishes.memory = None
        return host, [index]

    def _home(self, dice: random.Random, host: Host, wishes: Wishes) -> Host | None:
        """For one that the go-home rule leaves alone: it is pinned, or it could never go home."""
        others = [each for each in self._hosts if each is not host]
        alike = [each for each in others if each.model == host.model]
        if alike and dice.random() < 0.75:
            wishes.node = host.name
            return dice.choice(alike)
        wishes.models = [host.model.short.upper()]
        unlike = [each for each in others if each.model != host.model]
        return dice.choice(unlike) if unlike and dice.random() < 0.7 else None
