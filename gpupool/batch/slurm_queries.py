"""What Slurm's commands say of its jobs and GPUs."""

import re
from collections.abc import Sequence

from gpupool.batch import devices
from gpupool.batch.asking import ask
from gpupool.batch.lending import Gpus
from gpupool.errors import PoolError

LICENSE = "gpupool"
_ACTIVE = "CONFIGURING,RUNNING,SUSPENDED,STOPPED,COMPLETING,RESIZING,SIGNALING"
_LICENSES = re.compile(rf"{LICENSE}(?:@[^:=]*)?(?:[:=]\s*\+?(\d+))?")
# The lines before and after those on a job's nodes.
_FRAME = re.compile(r"^ +(?:Socks/Node|MinCPUsNode)=", re.MULTILINE)
_SHARE_OF_A_NODE = re.compile(r"^ +Nodes=(\S+) CPU_IDs=\S* Mem=\S* GRES=(.*)$", re.MULTILINE)


def licenses_in(listed: str) -> int:
    """Of a list like `matlab,gpupool:2`. One that slurmdbd keeps is `gpupool@server:2`."""
    found = map(_LICENSES.fullmatch, re.split("[,;]", listed))
    return sum(int(match[1] or 1) for match in found if match)


def field_of(job: str, name: str) -> str:
    """The last task of an array has the id of the whole, for which squeue lists them all."""
    rows = _squeue(f"--jobs={job}", "--states=all", f"--Format=JobID:20,{name}:2000")
    return next((row[20:].strip() for row in rows if row[:20].strip() == job), "")


def reference(job: str) -> str:
    """For commands, so that they mean no more than one task of an array."""
    return field_of(job, "JobArrayID") or job


def active_jobs(node: str | None = None) -> set[str]:
    return set(_squeue(f"--states={_ACTIVE}", "--format=%A", *([f"--nodelist={node}"] if node else [])))


def cluster_name() -> str:
    if found := re.search(r"^ClusterName\s*= (\S+)", ask("scontrol", "show", "config"), re.MULTILINE):
        return found[1]
    raise PoolError("Slurm names no cluster. Set `cluster` in the hooks' settings.")


def gpu_numbers(job: str, node: str) -> list[str] | None:
    """None for a job with a share of a GPU, or a GPU that Slurm only counts: it does not say which."""
    # The job's name and comment are its user's text, and may hold lines that look like Slurm's.
    parts = _FRAME.split(ask("scontrol", "--details", "show", "job", reference(job)))
    if len(parts) != 3:
        raise PoolError(f"cannot tell which GPUs job {job} has. Check what `scontrol show job` says of it.")
    numbers: list[str] = []
    for nodes, gres in _SHARE_OF_A_NODE.findall(parts[1]):
        if re.search(r"\b(gpu|shard|mps)\b", gres) and node in _expanded(nodes):
            listed = re.findall(r"\bgpu\b[^(,]*(?:\(IDX:([\d,-]+)\))?", gres)
            if re.search(r"\b(shard|mps)\b", gres) or not all(listed):
                return None
            for first, last in re.findall(r"(\d{1,4})(?:-(\d{1,4}))?", ",".join(listed)):
                numbers += map(str, range(int(first), int(last or first) + 1))
    return numbers


def gpus_named(numbers: Sequence[str] | None, node: str, listed: Sequence[str]) -> Gpus:
    """Slurm numbers a node's GPUs in the order of their files, which need be neither NVML's nor /dev's."""
    if not numbers:
        return None if numbers is None else ()
    if listed:
        return devices.by_position(numbers, listed)
    try:
        told = ask("slurmd", "-G", "-N", node, with_errors=True)
        lines = re.findall(r"Gres Name=gpu .*? Count=(\d+) .*?File=(\S+)", told)
        files = [file for _, written in lines for file in _expanded(written)]
    except PoolError:
        return None
    if sum(int(count) for count, _ in lines) != len(files):  # as for MIG instances, which have several each
        return None
    own = devices.by_position(numbers, files)
    return own and devices.by_device_file(own)


def _expanded(names: str) -> list[str]:
    """Of a list like `node[1-3]`."""
    if "[" not in names:
        return names.split(",")
    # A name with a slash would be taken for a file of names.
    return ask("scontrol", "show", "hostnames", names.replace("/", "%")).replace("%", "/").split()


def _squeue(*options: str) -> list[str]:
    return ask("squeue", "--noheader", "--all", "--local", *options).splitlines()
