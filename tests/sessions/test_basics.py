"""What programs take for granted: which devices they see, finding calls by name, idling and exiting."""

import json
import re
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.sessions.runs import Run

LOOKUPS = Path(__file__).parent.parent / "programs" / "lookups.py"
only_on_the_cpu = pytest.mark.parametrize("device", ["cpu"], indirect=True)


def identity(gpu):
    return uuid.UUID(gpu["uuid"].removeprefix("CPU-")).hex


@only_on_the_cpu  # whose nodes have a device of their own each
def test_cuda_visible_devices_chooses_among_the_sessions_vgpus(pool, program):
    script = 'echo checkpoint; while read -r value; do CUDA_VISIBLE_DEVICES=$value "$0"; done'
    run = Run(pool, "sh", "-c", script, program("identities"), node=None, options=["--gpus", 2])
    ids = {gpu["node"]: identity(gpu) for gpu in pool.gpus()}
    first, second = (ids[node] for node in run.at_checkpoint().nodes)
    cases = {
        "0,1": f"{first} {second} cudaSuccess",
        "1,0": f"{second} {first} cudaSuccess",
        "1,7,0": f"{second} cudaSuccess",
        f"GPU-{uuid.UUID(second)},GPU-{first[:8]}": f"{second} {first} cudaSuccess",
        "": "cudaErrorNoDevice",
        "-1,0": "cudaErrorNoDevice",
        "2": "cudaErrorNoDevice",
        "0,0": "cudaErrorInvalidDevice",
    }
    run.wrapper.stdin.write("".join(f"{value}\n" for value in cases))
    assert (run.finish(), run.complaints) == (0, [])
    assert run.stdout.splitlines()[1:] == list(cases.values())


@pytest.mark.parametrize(
    ("value", "output", "complaint"),
    [
        ("3", "cudaErrorNoDevice", "=3 hides all"),
        ("3,", "cudaErrorNoDevice", "=3, hides all"),
        ("0", "[0-9a-f]{32} cudaSuccess", "=0 hides some"),
        ("GPU-deadbeef", "cudaErrorNoDevice", " names a GPU that this session does not have"),
    ],
)
def test_a_value_from_outside_that_hides_vgpus_is_pointed_out(pool, program, value, output, complaint):
    result = pool.gpupool("run", "--gpus", 2, program("identities"), env={"CUDA_VISIBLE_DEVICES": value})
    assert re.fullmatch(f"{output}\n", result.stdout)
    assert result.stderr.startswith(f"gpupool: CUDA_VISIBLE_DEVICES{complaint}")


@only_on_the_cpu
def test_the_search_for_a_uuid_starts_no_executor_past_its_vgpu(pool, program):
    script = 'CUDA_VISIBLE_DEVICES=$(nvidia-smi --query-gpu=uuid --format=csv,noheader -i 0) "$0" twice'
    run = Run(pool, "sh", "-c", script, program("identities"), node=None, options=["--gpus", 2])
    run.at_checkpoint()
    assert len(pool.executors()) == 1
    assert (run.finish(), run.stderr) == (0, "")


@only_on_the_cpu
def test_a_uuid_that_was_read_before_a_move_still_chooses_its_vgpu(pool, program):
    ids = {gpu["node"]: identity(gpu) for gpu in pool.gpus()}
    read_uuid = "export CUDA_VISIBLE_DEVICES=$(nvidia-smi --query-gpu=uuid --format=csv,noheader)"
    run = Run(pool, "sh", "-c", f'{read_uuid}; echo checkpoint; read -r _; "$0"', program("identities"))
    run.at_checkpoint().move("local")
    run.move("node3")
    assert (run.finish(), run.stderr) == (0, "")
    assert run.stdout.split() == ["checkpoint", ids["node3"], "cudaSuccess"]


@only_on_the_cpu
def test_a_device_has_its_new_identity_after_a_move(pool, program):
    ids = {gpu["node"]: identity(gpu) for gpu in pool.gpus()}
    run = Run(pool, program("identities"), "twice").at_checkpoint()
    run.move("node3")
    assert run.finish() == 0
    assert run.stdout.split() == [ids["node2"], "cudaSuccess", "checkpoint", ids["node3"], "cudaSuccess"]


def test_a_call_is_found_by_name_in_the_version_asked_for(pool):
    run = Run(pool, sys.executable, LOOKUPS)
    assert (run.finish(), run.stderr) == (0, "")
    assert json.loads(run.stdout) == []


@pytest.mark.gpu
def test_the_real_driver_finds_the_same():
    assert json.loads(subprocess.check_output([sys.executable, LOOKUPS])) == []


@pytest.mark.parametrize("node", ["node1", "node2"])
@pytest.mark.parametrize("threads", [[], ["with busy threads"]], ids=["alone", "threads"])
def test_calls_made_during_exit_neither_crash_nor_hang(pool, program, node, threads):
    run = Run(pool, program("exits"), *threads, node=node)
    assert (run.finish(), run.stdout, run.complaints) == (6, "the handler counts 5\nok\n", [])
