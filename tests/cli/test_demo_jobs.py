"""The jobs that the demo keeps coming and going."""

import os
import signal
from contextlib import closing

import msgspec
import pytest

from gpupool import native
from gpupool.cli import demo_job, demo_jobs
from gpupool.wire.api import GpuView, MoveRequest, ParkRequest, ResizeRequest
from gpupool.wire.feed import Update
from tests.control.live.harness import Browser
from tests.support.pool import read_until_link, wait_until


def busy(home):
    """By name, the sessions that are known to have launched kernels."""
    return {
        each["name"]: each
        for each in home.sessions()
        if each["state"] == "running" and (each["details"][0]["activity"] or {}).get("launches")
    }


def test_they_leave_room_are_replaced_and_end_with_the_demo(home):
    demo = home.start("demo", "--cpu", "--port", 0)
    read_until_link(demo)
    jobs = wait_until(lambda: len(found := busy(home)) == 4 and found, "four jobs")
    assert {job["vgpus"][0]["node"] for job in jobs.values()} == {"node1", "node2", "node3"}
    for job in jobs.values():
        assert job["vgpus"][0]["local"] or home.api.get(f"destinations?session={job['id']}", dict)["home"]
    home.api.tell(f"sessions/{jobs['brake-disc']['id']}/kill", None)

    heat = [native.DEMO_PROGRAM, "--size", 32, "--rounds", 1, "--paced"]
    own = home.start("run", "--node", "node2", "--no-wait", "--", *heat)
    wait_until(lambda: any(each["name"] == "heat" for each in home.sessions()), "the user's own run")
    assert home.gpupool("move", "heat", "--to", "local").returncode == 0
    assert "Correct" in own.communicate("\n")[0]

    wait_until(lambda: any(each["name"] not in jobs for each in home.sessions()), "a new job")
    demo.send_signal(signal.SIGINT)
    assert (demo.communicate(timeout=60), demo.returncode) == (("", ""), 0)
    assert not home.processes()


@pytest.mark.gpu
def test_on_a_gpu_the_panel_is_fed_real_readings_and_can_empty_a_node(home):
    demo = home.start("demo", "--port", 0)
    _, link = read_until_link(demo)
    jobs = wait_until(lambda: len(found := busy(home)) == 4 and found, "four jobs", timeout=90)
    remote = jobs["brake-disc"]["id"]
    assert home.api.get(f"destinations?session={remote}", dict)["home"] == "node1:0"
    with Browser(home.api, link).websocket("feed") as feed:
        snapshot = msgspec.json.decode(feed.recv(20), type=Update)
    readings = snapshot.readings["node2"][0]
    assert readings.temperature_c > 0 and readings.power_w > 0 and readings.memory_used > 0
    assert snapshot.rates[remote][0].traffic > 0

    home.api.tell("gpus/node2/empty", None)
    wait_until(lambda: home.api.get(f"sessions/{remote}", dict)["vgpus"][0]["local"], "its move", timeout=90)
    demo.send_signal(signal.SIGINT)
    assert (demo.wait(60), home.processes()) == (0, [])


@pytest.fixture
def jobs(pool, monkeypatch, tmp_path):
    """On two nodes, as with real GPUs, and in a hurry."""
    monkeypatch.setattr(os, "environ", pool.env)
    monkeypatch.setattr(demo_job, "ROUND_SECONDS", 0.01)
    monkeypatch.setattr(demo_jobs, "LIFETIMES", [0.03])
    monkeypatch.setattr(demo_jobs, "REST_SECONDS", 0)
    monkeypatch.setattr(demo_jobs, "RETRY_SECONDS", 0)
    with closing(demo_jobs.DemoJobs(pool.api, pool.api.get("gpus", list[GpuView]), tmp_path)) as jobs:
        yield jobs


def tend_until(jobs, condition):
    return wait_until(lambda: jobs.tend() or condition(), timeout=60)


def test_one_that_is_moved_resized_and_parked_gets_the_right_answer(pool, jobs, monkeypatch, capsys):
    monkeypatch.setattr(demo_jobs, "MOST", 1)
    monkeypatch.setattr(demo_jobs, "OVERTIME_SECONDS", 600)
    route = f"sessions/{tend_until(jobs, lambda: busy(pool).get('brake-disc'))['id']}"
    pool.api.tell(f"{route}/resize", ResizeRequest(64 << 20))
    for deed, request in (("moves", MoveRequest("local")), ("park", ParkRequest())):
        pool.api.tell(f"{route}/{deed}", request)
        tend_until(jobs, lambda: pool.api.get(route, dict)["moves"][-1]["state"] == "done")
    assert pool.api.get(route, dict)["state"] == "parked", "the only job puts off its end"

    monkeypatch.setattr(demo_jobs, "OVERTIME_SECONDS", 0)
    tend_until(jobs, lambda: any(each["name"] == "heat-sink" for each in pool.sessions()))
    ended = pool.api.get(route, dict)
    assert (ended["exit_code"], [move["kind"] for move in ended["moves"]]) == (0, ["move", "park", "resume"])
    assert (jobs.wrong_answers, capsys.readouterr()) == (0, ("", ""))


def test_each_wrong_answer_is_told_and_a_repeated_failure_once(jobs, monkeypatch, tmp_path, capsys):
    program = tmp_path / "heat"
    program.write_text(
        f"#!/bin/sh\necho >> {tmp_path}/runs\n"
        f"[ $(wc -l < {tmp_path}/runs) -gt 2 ] && echo 'Wrong: 1 of 9 cells differ.'\nexit 1\n"
    )
    program.chmod(0o755)
    monkeypatch.setattr(native, "DEMO_PROGRAM", program)
    monkeypatch.setattr(demo_jobs, "MOST", 1)
    tend_until(jobs, lambda: jobs.wrong_answers == 2)
    failure, *wrong = capsys.readouterr().err.splitlines()
    assert "brake-disc ended with status 1" in failure
    assert ["WRONG ANSWER. Wrong: 1 of 9 cells differ." in line for line in wrong] == [True, True]
