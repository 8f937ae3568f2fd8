"""What PBS's hook has done. The hook runs in PBS's own Python, and describes the job in arguments."""

import pwd
from collections.abc import Callable, Collection
from pathlib import Path

from gpupool.batch import devices, lending
from gpupool.batch.allocations import Allocations, allocatable
from gpupool.batch.asking import ask
from gpupool.batch.settings import Settings, batch_folder, read_settings
from gpupool.errors import PoolError

# The node's MoM does nothing else meanwhile, and the scheduler has just seen the GPUs free.
LONGEST_WAIT_SECONDS = 20.0


def begin(job: str, user: str, pooled: int, has_ngpus: bool, aux: Path) -> None:
    settings, folder = read_settings(), batch_folder()
    if pooled:
        allocations, seconds = _allocations(settings), min(settings.wait, LONGEST_WAIT_SECONDS)
        allocations.take(job, user, pooled, seconds)
        folder.give_variables(job, _uid(user), allocations.variables(job, user, seconds))
    if has_ngpus:
        lending.take_back(folder, job, _assigned(job, aux, settings), settings.leave_within)


def end(job: str, gives_back: bool) -> None:
    batch_folder().forget(job)
    if gives_back:
        _allocations(read_settings()).give_back(job)


def synchronise(with_ngpus: Collection[str], others: Collection[str], listed_at: float, aux: Path) -> bool:
    settings = read_settings()
    return lending.synchronise(
        batch_folder(),
        {*with_ngpus, *others},
        listed_at,
        lambda job: _assigned(job, aux, settings) if job in with_ngpus else (),
    )


def sweep() -> list[str]:
    def ask_what_runs() -> Callable[[str], bool]:
        # By number, since a server's name is written in more ways than one.
        numbers = {job.partition(".")[0] for job in ask("qselect", "-T", "-s", "ERSTU").split()}
        return lambda job: job.partition(".")[0] in numbers

    return _allocations(read_settings()).sweep(ask_what_runs)


def free_gpus() -> int:
    return sum(gpu.state == "free" for gpu in allocatable(read_settings().pool()))


def _assigned(job: str, aux: Path, settings: Settings) -> lending.Gpus:
    """PBS only counts GPUs. Its cgroups hook chooses them, and names them by UUID or by device file."""
    try:
        lines = (aux / f"{job}.env").read_text(errors="replace").splitlines()
    except OSError:
        return None
    variables = {name: value for name, _, value in (line.partition("=") for line in lines)}
    names = variables.get("CUDA_VISIBLE_DEVICES", "").strip('"').split(",")
    if all(name.startswith("GPU-") for name in names):
        return tuple(names)
    if settings.gpus:
        return devices.by_position(names, settings.gpus)
    return devices.by_device_file([f"/dev/nvidia{name}" for name in names])


def _allocations(settings: Settings) -> Allocations:
    if not settings.cluster:
        raise PoolError(f"{settings.path} must give this `cluster` a name that no other has. Add it.")
    return Allocations(settings, settings.cluster)


def _uid(user: str) -> int:
    try:
        return pwd.getpwnam(user).pw_uid
    except KeyError:
        raise PoolError(f"this node has no user {user!r}. Check its name service.") from None
