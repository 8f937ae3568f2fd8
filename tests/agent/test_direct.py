"""`gpupool run --direct` on a node with a stand-in card, and on a GPU."""

import json
import shutil
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.agent.stand_ins.card import UUID
from tests.cli.checks import complaint
from tests.support.pool import is_running, wait_until

GRACE = 3
WAITING = [sys.executable, "-c", "import os; print(os.getpid(), flush=True); input()"]


@pytest.fixture
def signed_in_node(new_node):
    shutil.copy(new_node.server.home / "login.json", new_node.home)
    return new_node


@pytest.fixture
def gpu_node(signed_in_node):
    signed_in_node.env["PYTHONPATH"] = str(Path(__file__).parent / "stand_ins")
    return signed_in_node.join("--grace", GRACE, cpu=False)


def start(node):
    run = node.start("run", "--direct", "--exclusive", "--name", node.name, "--", *WAITING)
    return run, psutil.Process(int(run.stdout.readline()))


def session(node):
    (found,) = (each for each in node.sessions(all=True) if each["name"] == node.name)
    return found


def test_the_program_gets_the_card_and_nothing_of_the_shim(gpu_node):
    show = "import json, os; print(json.dumps(dict(os.environ))); exit(7)"
    done = gpu_node.gpupool(
        "run", "--direct", "--", sys.executable, "-c", show, env={"CUDA_VISIBLE_DEVICES": "5"}
    )
    assert (done.returncode, done.stderr) == (7, "")
    seen = json.loads(done.stdout)
    seen.pop("LC_CTYPE", None)  # Python's own doing
    given = {name: value for name, value in gpu_node.env.items() if name != "LC_CTYPE"}
    assert seen == given | {"CUDA_VISIBLE_DEVICES": UUID}


def test_its_lease_is_kept_until_it_ends_and_cannot_move(gpu_node):
    run, _ = start(gpu_node)
    time.sleep(GRACE + 1)
    assert [gpu["state"] for gpu in gpu_node.online_gpus()] == ["exclusive"]
    assert f"{gpu_node.name}:0 (direct)" in gpu_node.gpupool("ps").stdout
    assert "started with --direct" in complaint(gpu_node.gpupool("move", gpu_node.name, "--to", "local"))
    assert run.communicate("\n") == ("", "")
    assert (session(gpu_node)["state"], session(gpu_node)["exit_code"]) == ("finished", 0)
    assert [gpu["state"] for gpu in gpu_node.online_gpus()] == ["free"]


def test_the_program_is_stopped_when_its_lease_ends(gpu_node):
    run, program = start(gpu_node)
    gpu_node.api.tell(f"sessions/{session(gpu_node)['id']}/end", {"state": "lost"})
    assert run.wait(30) == -15
    assert "its node has ended the lease" in run.stderr.read()
    assert not is_running(program)


def test_the_program_does_not_outlive_its_wrapper(gpu_node):
    run, program = start(gpu_node)
    run.kill()
    wait_until(lambda: not is_running(program), "the program to end")
    wait_until(lambda: session(gpu_node)["state"] == "lost", "the lease to lapse")


def test_a_cpu_device_will_not_do(signed_in_node):
    assert "only a CPU device" in complaint(signed_in_node.join().gpupool("run", "--direct", "true"), 125)


@pytest.mark.gpu
def test_the_real_driver_shows_the_leased_gpu_alone(signed_in_node):
    probe = """
import ctypes, uuid
driver, count, raw = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.create_string_buffer(16)
assert driver.cuInit(0) == driver.cuDeviceGetCount(ctypes.byref(count)) == driver.cuDeviceGetUuid(raw, 0) == 0
print(count.value, f"GPU-{uuid.UUID(bytes=raw.raw)}", "native/built" in open("/proc/self/maps").read())
"""
    node = signed_in_node.join(cpu=False)
    done = node.gpupool("run", "--direct", "--name", node.name, "--", sys.executable, "-c", probe)
    (leased,) = (gpu for gpu in node.online_gpus() if gpu["id"] == session(node)["vgpus"][0]["gpu"])
    assert done.stdout.split() == ["1", leased["uuid"], "False"], done.stderr
