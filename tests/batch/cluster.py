"""A real Slurm of one node, with its own munged, in a folder and on free ports of the loopback."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.network import free_ports
from tests.support.pool import Home, wait_until

SEARCHED = f"{os.environ['PATH']}:/usr/sbin"
PROGRAMS = {name: shutil.which(name, path=SEARCHED) for name in ("munged", "slurmctld", "slurmd", "sbatch")}
needs_slurm = pytest.mark.skipif(
    not all(PROGRAMS.values()) or os.geteuid() != 0, reason="needs root, and Slurm and munge installed"
)

CONFIGURATION = """
ClusterName=alpha
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthInfo=socket={folder}/munge.sock,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
MessageTimeout=60
GresTypes=gpu,shard
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 CPUs=8 Gres=gpu:2,shard:4
PartitionName=all Nodes=n1 Default=YES State=UP
"""


class Slurm(Home):
    def __init__(self, folder: Path, more: str) -> None:
        super().__init__(folder, {"SLURM_CONF": str(folder / "slurm.conf")})
        host = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(folder=folder, host=host, ports=list(free_ports(2))) + more
        )
        # Slurm tells a prolog the numbers only of GPUs whose files are devices.
        (folder / "card0").symlink_to("/dev/zero")
        (folder / "card1").symlink_to("/dev/full")
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/card[0-1]\nName=shard Count=4\n")
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "out").mkdir()
        (folder / "out").chmod(0o1777)

    def launch(self):
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        files = [f"--{kind}-file={self.home}/munge.{kind}" for kind in ("key", "pid", "log", "seed")]
        self.spawn([PROGRAMS["munged"], "-F", "--force", f"--socket={self.home}/munge.sock", *files], **quiet)
        wait_until((self.home / "munge.sock").exists, "munged")
        self.spawn([PROGRAMS["slurmctld"], "-D"], **quiet)
        self.spawn([PROGRAMS["slurmd"], "-D", "-N", "n1"], **quiet)
        wait_until(lambda: self.node_state() == "idle", "the node to be idle", timeout=60)
        return self

    def ask(self, *command, **options):
        done = subprocess.run(
            list(map(str, command)), env=self.env, cwd=self.home, capture_output=True, text=True, **options
        )
        assert done.returncode == 0, done.stderr + self.logs()
        return done.stdout.strip()

    def node_state(self):
        return self.ask("sinfo", "--noheader", "--format=%T")

    def submit(self, script, *options, **how):
        output = f"--output={self.home}/out/%j"
        return self.ask("sbatch", "--parsable", output, *options, f"--wrap={script}", **how)

    def field(self, job, name):
        return self.ask("squeue", "--noheader", "--states=all", f"--jobs={job}", f"--Format={name}:500")

    def await_state(self, job, state, timeout=60):
        try:
            wait_until(lambda: self.field(job, "State") == state, f"job {job} to be {state}", timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.field(job, 'State')}\n{self.logs()}") from None

    def output(self, job):
        path = self.home / "out" / job
        return path.read_text() if path.exists() else ""

    def cancel_all(self):
        self.ask("scancel", "--partition=all")
        wait_until(lambda: not self.ask("squeue", "--noheader"), "the jobs to end", timeout=60)

    def logs(self):
        paths = [*self.home.glob("*.log"), *self.home.glob("out/*")]
        return "".join(f"--- {path}\n{path.read_text()[-3000:]}" for path in paths)
