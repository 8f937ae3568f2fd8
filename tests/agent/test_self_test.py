"""The real probe, started by a real agent: on a stand-in card that fails on demand, and on a GPU."""

import json
import re
from importlib.util import find_spec

import pytest

from gpupool.errors import PoolError
from gpupool_agent.self_test.attempt import attempt
from tests.agent.harness import STAND_INS
from tests.agent.stand_ins.card import UUID
from tests.support.pool import wait_until


@pytest.fixture
def try_card(monkeypatch, condition, card_environment):
    for name, value in card_environment.items():
        monkeypatch.setenv(name, value)

    async def try_card(state, **limits):
        condition.write_text(state)
        return await attempt(UUID, lambda: False, **limits)

    return try_card


def shown(node, **wanted):
    """Waits until the pool lists these values of the node's self-test."""

    def listed():
        tests = [gpu["self_test"] for gpu in node.online_gpus()]
        return tests and wanted.items() <= tests[0].items() and tests[0]

    return wait_until(listed, f"a self-test with {wanted}")


def run_on_demand(node, *options):
    done = node.server.gpupool("selftest", node.name, *options)
    assert done.stderr == ""
    return done.returncode, done.stdout


def end(holder):
    holder.node.server.api.tell(f"sessions/{holder.session}/end", {"state": "finished", "exit_code": 0})


@pytest.mark.asyncio
@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ("bit stuck at 0", "the memory pattern was wrong: 0x"),
        ("bit stuck at 1", "the memory pattern was wrong: 0x"),
        ("bad arithmetic", "the kernel's answer was wrong: 0x"),
        ("kernels fail", "cuLaunchKernel failed: uncorrectable ECC error"),
    ],
)
async def test_a_faulty_card_fails(try_card, state, reason):
    found = await try_card(state)
    assert (found.state, found.obstacle) == ("failed", None)
    assert found.reason.startswith(reason)


@pytest.mark.asyncio
@pytest.mark.parametrize(
    ("state", "obstacle"),
    [
        ("out of memory", "cuMemAlloc failed: out of memory"),
        ("no driver", "PyCUDA does not start: cuInit failed: no CUDA-capable device is detected"),
        ("killed", "its process ended early: status -9"),
    ],
)
async def test_a_test_that_cannot_run_is_no_failure(try_card, state, obstacle):
    found = await try_card(state)
    assert (found.state, found.obstacle) == ("not_tested", obstacle)


@pytest.mark.asyncio
async def test_running_out_of_time_is_a_failure_only_once_the_card_is_at_work(try_card):
    assert (await try_card("slow to start", seconds=0.3)).obstacle == "PyCUDA did not start within 0.3 s"
    assert (await try_card("hung", seconds=3)).reason == "the GPU did not finish within 3 s"


def test_a_gpu_that_fails_as_it_joins_gets_no_lease_until_it_passes(gpu_node, condition):
    condition.write_text("kernels fail")
    node = gpu_node.join(cpu=False)
    failure = shown(node, state="failed")
    with pytest.raises(PoolError, match=f"{node.name}:0 failed its self-test: .*ECC"):
        node.lease()
    assert re.search(f"{node.name}:0 .* failed .* failed \\(.*ECC", node.server.gpupool("gpus").stdout)

    # Neither a restart nor a test that cannot run clears it.
    node.agent.terminate()
    assert node.agent.wait() == 0
    condition.write_text("out of memory")
    node.join(cpu=False)
    shown(node, state="failed", at=failure["at"], obstacle="cuMemAlloc failed: out of memory")

    condition.write_text("sound")
    status, listed = run_on_demand(node, "--json")
    [gpu] = json.loads(listed)
    test = gpu["self_test"]
    assert (status, gpu["state"], test["state"], test["reason"]) == (0, "free", "passed", None)
    assert test["at"] > failure["at"]
    assert min(test["upload_speed"], test["download_speed"], test["copy_speed"]) > 0
    end(node.lease())


def test_it_gives_way_to_sessions(gpu_node, condition):
    condition.write_text("hung")
    node = gpu_node.join(cpu=False)
    shown(node, state="testing", running=True)
    holder = node.lease(exclusive=True)
    shown(node, state="not_tested", obstacle="it gave way to a new session")
    assert node.processes() == node.agents()

    condition.write_text("sound")
    refusal = f"{node.name}:0 could not be tested: "
    assert run_on_demand(node) == (1, f"{refusal}a session has the GPU to itself.\n")
    end(holder)
    holder = node.lease(memory=15 << 30)
    assert run_on_demand(node) == (1, f"{refusal}only 1 GiB of the GPU's memory is free and not reserved.\n")
    end(holder)
    holder = node.lease(memory=1 << 30)
    status, said = run_on_demand(node)
    assert (status, said.split(".")[0], holder.state()) == (0, f"{node.name}:0 passed", "running")
    end(holder)


def test_stopping_the_agent_stops_the_test(gpu_node, condition):
    condition.write_text("hung")
    shown(node := gpu_node.join(cpu=False), state="testing")
    node.agent.terminate()
    assert node.agent.wait(10) == 0
    assert node.processes() == []


@pytest.mark.skipif(find_spec("pycuda") is not None, reason="PyCUDA is installed")
def test_without_the_extra_a_gpu_is_not_tested_and_is_leased_as_ever(gpu_node, tmp_path):
    (folder := tmp_path / "no-pycuda").mkdir()
    for name in ("card.py", "pynvml.py"):
        (folder / name).symlink_to(STAND_INS / name)
    gpu_node.env["PYTHONPATH"] = str(folder)
    node = gpu_node.join(cpu=False)
    assert "gpupool[selftest]" in shown(node, state="not_tested")["obstacle"]
    assert re.search(f"{node.name}:0 .* free .* not tested", node.server.gpupool("gpus").stdout)
    end(node.lease())


def test_a_cpu_device_is_not_tested(node):
    assert run_on_demand(node) == (
        1,
        f"{node.name}:0 could not be tested: a CPU device has no GPU to test.\n",
    )
    shown(node, state="not_tested", copy_speed=None)
    unknown = node.server.gpupool("selftest", "nowhere")
    assert (unknown.returncode, unknown.stdout) == (1, "")
    assert "there is no node or GPU 'nowhere'" in unknown.stderr


@pytest.mark.gpu
@pytest.mark.skipif(find_spec("pycuda") is None, reason="needs gpupool[selftest]")
def test_a_real_gpu_passes_as_it_joins_and_on_demand(new_node):
    new_node.env["GPUPOOL_NO_SELF_TEST"] = "0"
    node = new_node.join(cpu=False)
    first = wait_until(lambda: (test := shown(node))["tried_at"] and test, "the test to end", timeout=90)
    print(first)
    assert (first["state"], first["obstacle"]) == ("passed", None)
    assert all(1e8 < first[f"{way}_speed"] < 1e14 for way in ("upload", "download", "copy"))
    assert run_on_demand(node)[0] == 0
    assert shown(node, state="passed")["at"] > first["at"]
