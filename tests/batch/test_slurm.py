"""The hooks of deploy/slurm, under a real Slurm, with real programs on CPU devices."""

import re
import shutil
import signal
import sys
import time

import pytest

from gpupool.batch import devices, slurm_queries
from gpupool.wire.api import GpuView
from gpupool.wire.batch import BatchJobView, NewBatchJob
from gpupool.wire.http import ControlPlane, TokenRefused
from tests.batch.cluster import Slurm, needs_slurm
from tests.batch.hooks import (
    DEPLOY,
    allocations,
    await_borrowed,
    fill_the_pool,
    install,
    write_settings,
)
from tests.sessions.runs import Run
from tests.support.pool import wait_until

pytestmark = needs_slurm

GPUPOOL = f"{sys.executable} -m gpupool"
SHOW_AND_WAIT = "env | grep -E '^GPUPOOL_(URL|ALLOCATION|TOKEN)='; echo started; exec sleep 300"
NOBODY = {"user": "nobody", "group": "nogroup"}
# Slurm's first GPU is the agent's second.
SETTINGS = {"gpus": [1, 0]}


@pytest.fixture(scope="module")
def running_slurm(site, hooks_variables):
    recipe = (DEPLOY / "slurm/slurm.conf").read_text().replace("/etc/slurm/gpupool", str(site))
    shutil.rmtree(site / "run", ignore_errors=True)
    with Slurm(site, recipe.replace("gpupool:8", "gpupool:20")) as slurm:
        variables = hooks_variables | {"SLURM_CONF": slurm.env["SLURM_CONF"]}
        exports = "".join(f"export {name}={value}\n" for name, value in variables.items())
        install("slurm/hook", site / "hook", f'{exports}logger() {{ echo "$*" >>{site}/hook.log; }}')
        install("slurm/task-prolog", site / "task-prolog")
        yield slurm.launch()


@pytest.fixture
def slurm(running_slurm, machines, site):
    write_settings(site, machines.client.api, **SETTINGS)
    yield running_slurm
    running_slurm.cancel_all()
    assert running_slurm.node_state() == "idle", running_slurm.logs()
    assert not list(site.glob("run/*/*"))


@pytest.fixture
def command(slurm, hooks_variables):
    def command(*words, **more):
        done = slurm.gpupool("slurm", *words, env=hooks_variables | more)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return command


def started(slurm, job):
    """The pool's variables, once its script has printed them."""
    try:
        wait_until(lambda: "started" in slurm.output(job), f"job {job} to start", timeout=60)
    except AssertionError as error:
        raise AssertionError(f"{error}\n{slurm.logs()}") from None
    return dict(re.findall(r"GPUPOOL_(\w+)=(.*)", slurm.output(job)))


def test_a_job_waits_for_a_full_pool_and_then_runs_its_tasks_with_no_sign_in(slurm, machines, program):
    filler = fill_the_pool(machines)
    job = slurm.submit(f"srun -n 2 {GPUPOOL} run -- {program('counter')} 1 5 0", "-n2", "-L", "gpupool:2")
    wait_until(lambda: allocations(machines).get(f"alpha/{job}", {}).get("state") == "queued", "it to queue")
    assert (slurm.field(job, "State"), slurm.output(job)) == ("CONFIGURING", "")

    machines.client.api.tell(f"sessions/{filler}/kill", {})
    slurm.await_state(job, "COMPLETED")
    assert slurm.output(job).split() == ["ok", "ok"]
    listed = machines.client.sessions(all=True)
    (allocation,) = (each for each in listed if each["name"] == f"alpha/{job}")
    runs = [each for each in listed if each["allocation"] == allocation["id"]]
    assert sorted([vgpu["gpu"] for vgpu in run["vgpus"]] for run in runs) == [["node1:0"], ["node1:1"]]
    assert [run["user"] for run in runs] == ["root", "root"]


@pytest.mark.exhaustive
def test_more_tasks_than_gpus_take_turns(slurm, machines):
    tasks = [*GPUPOOL.split(), "run", "--exclusive", "--", "echo", "ran"]
    assert slurm.ask("srun", "-n3", "-L", "gpupool:2", *tasks, timeout=120).split() == ["ran"] * 3


def test_each_task_of_an_array_has_its_own_gpu_and_token_until_it_is_cancelled(slurm, machines, site):
    array = slurm.submit(SHOW_AND_WAIT, "--array=1-2", "-L", "gpupool", **NOBODY)
    wait_until(lambda: len(allocations(machines)) == 2, "both to have an allocation")
    other = next(name for name in allocations(machines) if name != f"alpha/{array}").removeprefix("alpha/")
    last, first = started(slurm, array), started(slurm, other)
    held = {each["id"]: each for each in allocations(machines).values()}
    assert held.keys() == {first["ALLOCATION"], last["ALLOCATION"]}
    assert {(each["user"], each["details"][0]["exclusive"]) for each in held.values()} == {("nobody", True)}

    assert last["TOKEN"] in slurm.ask("cat", site / "run/jobs" / array, **NOBODY)
    assert slurm.ask("sh", "-c", f"cat run/jobs/{array} 2>&1; true", user="daemon").endswith(
        "Permission denied"
    )
    seen = slurm.ask("ps", "-eww", "-o", "args") + slurm.ask("scontrol", "show", "job")
    seen += "".join(log.read_text() for log in site.glob("*.log"))
    assert last["TOKEN"] not in seen and machines.client.api.token not in seen

    slurm.ask("scancel", f"{array}_2")
    wait_until(lambda: list(allocations(machines)) == [f"alpha/{other}"], "its GPU to come back")
    assert ControlPlane(first["URL"], first["TOKEN"]).get("gpus", list[GpuView])
    with pytest.raises(TokenRefused):
        ControlPlane(last["URL"], last["TOKEN"]).get("gpus", list[GpuView])


def test_a_job_without_the_license_needs_no_pool_and_keeps_no_token_of_its_parent(slurm, site):
    (site / "batch.toml").write_text("any gpupool command would fail on this")
    own = slurm.submit(SHOW_AND_WAIT, "--export=ALL,GPUPOOL_TOKEN=own")
    child = slurm.submit(SHOW_AND_WAIT, "--export=ALL,GPUPOOL_TOKEN=inherited,GPUPOOL_BATCH_JOB=1")
    assert (started(slurm, own), started(slurm, child)) == ({"TOKEN": "own"}, {})


@pytest.mark.exhaustive
def test_a_job_that_the_pool_refuses_is_held_with_the_reason(slurm, machines, site):
    write_settings(site, machines.client.api, **{"add-users": False})
    job = slurm.submit("true", "-L", "gpupool", user="daemon")
    wait_until(lambda: slurm.field(job, "Reason") == "JobHeldUser", "it to be held")
    slurm.await_state(job, "PENDING")
    assert "daemon has no account in the pool" in slurm.ask("scontrol", "show", "job", job)


def test_a_sweep_gives_back_for_a_missed_epilog_but_not_for_another_cluster(slurm, machines, command):
    job, api = slurm.submit(SHOW_AND_WAIT, "-L", "gpupool"), machines.client.api
    started(slurm, job)
    api.post("batch/jobs", NewBatchJob("alpha", "900", "root", 1), BatchJobView)
    foreign = api.post("batch/jobs", NewBatchJob("beta", "900", "root", 1), BatchJobView)
    assert command("sweep", SQUEUE_USERS="daemon") == "Gave back the GPUs of job 900, which has ended.\n"
    assert allocations(machines).keys() == {f"alpha/{job}", "beta/900"}
    api.tell(f"batch/jobs/{foreign.id}/release", {})


@pytest.mark.exhaustive
def test_a_requeued_job_gives_back_its_gpus_and_gets_others(slurm, machines):
    job = slurm.submit(SHOW_AND_WAIT, "-L", "gpupool")
    first = started(slurm, job)
    slurm.ask("scontrol", "requeue", job)
    wait_until(lambda: not allocations(machines), "its GPU to come back")
    wait_until(lambda: first["TOKEN"] not in slurm.output(job), "it to start again", timeout=90)
    assert (
        started(slurm, job)["ALLOCATION"]
        == allocations(machines)[f"alpha/{job}"]["id"]
        != first["ALLOCATION"]
    )


@pytest.mark.exhaustive
def test_a_job_that_times_out_gives_back_its_gpus(slurm, machines):
    job = slurm.submit(SHOW_AND_WAIT, "-L", "gpupool", "--time=5")
    started(slurm, job)
    slurm.ask("scontrol", "update", f"JobId={job}", "EndTime=now+2")
    slurm.await_state(job, "TIMEOUT", timeout=90)
    wait_until(lambda: not allocations(machines), "its GPU to come back")


@pytest.mark.exhaustive
def test_a_long_wait_requeues_a_job_or_else_is_added_to_its_time(slurm, machines, site):
    write_settings(site, machines.client.api, wait="2s")
    filler = fill_the_pool(machines)
    batch = slurm.submit(SHOW_AND_WAIT, "-L", "gpupool")
    fixed = slurm.submit(SHOW_AND_WAIT, "-L", "gpupool", "--no-requeue", "--time=5")
    cancelled = slurm.submit(SHOW_AND_WAIT, "-L", "gpupool", "--no-requeue")
    wait_until(lambda: int(slurm.field(batch, "RestartCnt")) >= 2, "it to be requeued twice", timeout=120)
    assert "got no GPUs in 2 s" in slurm.ask("scontrol", "show", "job", batch)
    slurm.ask("scancel", cancelled)
    wait_until(lambda: f"alpha/{cancelled}" not in allocations(machines), "it to leave the pool's queue")
    time.sleep(10)
    machines.client.api.tell(f"sessions/{filler}/kill", {})
    assert started(slurm, fixed).keys() == started(slurm, batch).keys() == {"URL", "ALLOCATION", "TOKEN"}
    assert slurm.field(fixed, "TimeLimit") in ("6:00", "7:00")


@pytest.mark.exhaustive
def test_gpus_come_back_though_the_server_was_down_in_the_epilog(slurm, machines):
    job = slurm.submit(SHOW_AND_WAIT, "-L", "gpupool:2")
    started(slurm, job)
    machines.client.shut_down()
    slurm.cancel_all()
    wait_until(lambda: f"job {job}: gpupool: no pool answers" in slurm.logs(), "the epilog to give up")
    following = slurm.submit(SHOW_AND_WAIT, "-L", "gpupool:2")
    machines.client.launch(machines.client.port)
    started(slurm, following)
    assert list(allocations(machines)) == [f"alpha/{following}"]


def test_slurms_numbers_lead_by_device_file_to_uuids(slurm, site, tmp_path, monkeypatch):
    uuids = [f"GPU-0000000{minor}-0000-0000-0000-000000000000" for minor in range(4)]
    for bus, minor in enumerate([3, 0, 2, 1]):
        (tmp_path / f"0000:0{bus}:00.0").mkdir()
        text = f"Model: \t\t A card\nGPU UUID: \t {uuids[minor]}\nDevice Minor: \t {minor}\n"
        (tmp_path / f"0000:0{bus}:00.0/information").write_text(text)
    monkeypatch.setattr(devices, "DRIVERS_LIST", tmp_path)
    monkeypatch.setenv("SLURM_CONF", slurm.env["SLURM_CONF"])
    monkeypatch.setenv("PATH", slurm.env["PATH"] + ":/usr/sbin")
    assert slurm_queries.gpus_named(["1"], "n1", ()) is None  # the test's device files are not NVIDIA's

    def as_on_a_gpu_node(*words, ask=slurm_queries.ask, **options):
        told = ask(*words, **options)
        return told.replace(f"{site}/card0", "/dev/nvidia2").replace(f"{site}/card1", "/dev/nvidia3")

    monkeypatch.setattr(slurm_queries, "ask", as_on_a_gpu_node)
    assert slurm_queries.gpus_named(["1"], "n1", ()) == (uuids[3],)
    assert slurm_queries.gpus_named(["2"], "n1", ()) is None
    assert slurm_queries._expanded("/dev/nvidia[2-3]") == ["/dev/nvidia2", "/dev/nvidia3"]


@pytest.fixture
def lent(command, machines, site):
    if not (site / "run/lent.json").exists():
        command("sync", "--node", "n1")
    await_borrowed(machines, "free", "free")


def counter(machines, program, **where):
    return Run(machines.client, program("counter"), 1, 5, 2, **where).at_checkpoint()


def executors_on(machines, gpu):
    (uuid,) = (each["uuid"] for each in machines.client.gpus() if each["id"] == gpu)
    return [process for process in machines["node2"].executors() if uuid in process.cmdline()]


def test_nothing_is_borrowed_until_the_jobs_that_run_already_are_known(slurm, machines, site, command):
    job = slurm.submit(SHOW_AND_WAIT, "--gres=gpu:1")
    started(slurm, job)
    shutil.rmtree(site / "run")  # as if there had been no hooks
    await_borrowed(machines, "drained", "drained")
    (site / "run/holds").mkdir(parents=True)
    (site / "run/holds/900").write_text('{"gpus": null, "deadline": 0}')  # its epilog was missed
    command("sync", "--node", "n1")
    await_borrowed(machines, "free", "drained")
    assert command("licenses") == "Licenses=gpupool:2\n"
    slurm.cancel_all()
    await_borrowed(machines, "free", "free")


def test_a_gres_job_starts_once_the_guests_have_left_exactly_its_gpu(slurm, machines, program, lent):
    staying, leaving = (counter(machines, program, options=["--exclusive"]) for _ in range(2))
    assert [run.session["vgpus"][0]["gpu"] for run in (staying, leaving)] == ["node2:0", "node2:1"]
    (executor,) = executors_on(machines, "node2:1")
    job = slurm.submit(f"cat /proc/{executor.pid}/cmdline 2>/dev/null; {SHOW_AND_WAIT}", "--gres=gpu:1")
    started(slurm, job)
    assert slurm.output(job) == "started\n"
    assert (staying.nodes, leaving.nodes) == (["node2"], ["node1"])

    refused = machines.client.gpupool("undrain", "node2:1")
    assert refused.returncode == 1 and "while the batch system has it" in refused.stdout
    await_borrowed(machines, "exclusive", "drained")
    slurm.cancel_all()
    await_borrowed(machines, "exclusive", "free")
    for run in (staying, leaving):
        run.finish_well()


@pytest.mark.exhaustive
def test_a_guest_with_nowhere_to_go_is_parked_and_an_operators_drain_stays(slurm, machines, program, lent):
    filler, guest = fill_the_pool(machines), counter(machines, program)
    started(slurm, slurm.submit(SHOW_AND_WAIT, "--gres=gpu:2"))
    assert not machines["node2"].executors()
    wait_until(lambda: guest.session["state"] == "parked", "it to be shown as parked")
    machines.client.api.tell("gpus/node2:0/drain", {})
    slurm.cancel_all()
    guest.finish_well()
    assert guest.session["vgpus"][0]["gpu"] == "node2:1"
    await_borrowed(machines, "drained", "free")
    machines.client.api.tell("gpus/node2:0/undrain", {})
    machines.client.api.tell(f"sessions/{filler}/kill", {})


def test_a_slip_in_the_settings_costs_the_loan_but_not_the_job_or_the_node(slurm, machines, site, lent):
    (site / "batch.toml").write_text("leave-within = 2 min")
    started(slurm, slurm.submit(SHOW_AND_WAIT, "--gres=gpu:1"))
    await_borrowed(machines, "drained", "drained")
    assert "batch.toml (Expected newline" in (site / "hook.log").read_text()


def test_a_jobs_own_text_is_not_taken_for_its_gpus(slurm, machines, site, command):
    lines = "\n     Nodes=n1 CPU_IDs=0 Mem=0 GRES=gpu:1(IDX:0)\n"
    # On a node whose GPUs are the pool's own, a job that seemed to have one would drain it.
    node = {"SLURMD_NODENAME": "n1", "GPUPOOL_AGENT_SOCKET": str(machines["node1"].socket)}
    for text, is_in_doubt in ((lines, False), (f"\n   Socks/Node=*{lines}   MinCPUsNode=1", True)):
        job = slurm.submit(SHOW_AND_WAIT, f"--job-name=a{text}", f"--comment=a{text}")
        started(slurm, job)
        command("prolog", SLURM_JOB_ID=job, **node)
        assert (site / "run/holds" / job).exists() == is_in_doubt


def test_a_guest_that_does_not_answer_is_ended_at_the_deadline(slurm, machines, program, site, lent):
    write_settings(site, machines.client.api, **{"leave-within": "1s"})
    guest = counter(machines, program)
    guest.wrapper.send_signal(signal.SIGSTOP)
    try:
        started(slurm, slurm.submit(SHOW_AND_WAIT, "--gres=gpu:2"))
        assert not machines["node2"].executors()
    finally:
        guest.wrapper.send_signal(signal.SIGCONT)
    assert guest.finish() != 0


@pytest.mark.exhaustive
def test_a_gpu_that_two_jobs_share_is_lent_when_both_have_ended(slurm, machines, lent):
    jobs = [slurm.submit(f"echo $CUDA_VISIBLE_DEVICES; {SHOW_AND_WAIT}", "--gres=shard:1") for _ in range(4)]
    for job in jobs:
        started(slurm, job)
    sharers = [job for job in jobs if slurm.output(job) == "0\nstarted\n"]
    assert len(sharers) == 2, slurm.logs()
    for job, state in zip(sharers, ("drained", "free"), strict=True):
        slurm.ask("scancel", job)
        slurm.await_state(job, "CANCELLED")
        time.sleep(1)  # for a wrong loan to show
        await_borrowed(machines, "drained", state)
    slurm.cancel_all()
    await_borrowed(machines, "free", "free")


@pytest.mark.exhaustive
def test_with_no_agent_the_prolog_ends_the_guests_and_the_next_agent_keeps_off(
    slurm, machines, program, site, lent
):
    write_settings(site, machines.client.api, **SETTINGS, **{"leave-within": "1s"})
    staying, ended = (counter(machines, program, options=["--exclusive"]) for _ in range(2))
    machines["node2"].kill_agent()
    started(slurm, slurm.submit(SHOW_AND_WAIT, "--gres=gpu:1"))
    assert [len(executors_on(machines, f"node2:{index}")) for index in (0, 1)] == [1, 0]
    machines["node2"].start_again()
    await_borrowed(machines, "exclusive", "drained")
    staying.finish_well()
    assert ended.finish() != 0


@pytest.mark.exhaustive
def test_a_server_that_starts_during_the_prolog_moves_the_guests(slurm, machines, program, site, lent):
    guest = counter(machines, program)
    machines.client.shut_down()
    job = slurm.submit(SHOW_AND_WAIT, "--gres=gpu:2")
    wait_until((site / "run/holds" / job).exists, "the prolog to begin")
    machines.client.launch(machines.client.port)
    started(slurm, job)
    assert not machines["node2"].executors()
    guest.finish_well()
