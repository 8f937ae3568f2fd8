"""Joining a pool, and every way in which an agent declines to start."""

import json
import socket
import stat

import pytest

from gpupool_agent.nvml import has_gpu


def complaint(node, *options, **env):
    agent = node.spawn(node.command(*options), env=env)
    printed, errors = agent.communicate(timeout=60)
    assert (agent.returncode, printed) == (1, "")
    (line,) = errors.splitlines()
    assert line.startswith("gpupool: ")
    return line


def test_a_cpu_device_is_listed_as_one(node):
    (gpu,) = node.online_gpus()
    assert (gpu["id"], gpu["name"], gpu["kind"]) == ("shared:0", "gpupool CPU device", "cpu")
    assert gpu["uuid"].startswith("CPU-")
    assert gpu["memory_total"] > 0
    assert (gpu["temperature_c"], gpu["power_w"]) == (None, None)


def test_anyone_may_connect_and_nobody_may_read_the_keys(node):
    assert stat.S_IMODE(node.socket.stat().st_mode) == 0o666
    assert stat.S_IMODE((node.home / "agent/private").stat().st_mode) == 0o700


def test_the_token_may_come_from_a_file(new_node, tmp_path):
    (tmp_path / "token").write_text(new_node.env.pop("GPUPOOL_JOIN_TOKEN") + "\r\n", "utf-8-sig")
    assert new_node.join("--token-file", tmp_path / "token").online_gpus()


@pytest.mark.parametrize(
    ("options", "env", "words"),
    [
        ([], {"GPUPOOL_JOIN_TOKEN": "not-the-right-token"}, "join token"),
        ([], {"GPUPOOL_JOIN_TOKEN": ""}, "GPUPOOL_JOIN_TOKEN"),
        ([], {"GPUPOOL_SERVER": ""}, "--server"),
        ([], {"GPUPOOL_GRACE": "soon"}, "not a number of seconds"),
        (["--relay-ports", "9000-8000"], {}, "not a range of ports"),
    ],
)
def test_bad_settings(new_node, options, env, words):
    assert words in complaint(new_node, "--cpu", *options, **env)


def test_no_server(new_node):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert f"no pool answers at {url}" in complaint(new_node, "--cpu", "--server", url)


def test_port_in_use(new_node):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in complaint(new_node, "--cpu", "--port", taken.getsockname()[1])


@pytest.mark.skipif(has_gpu(), reason="this machine has a GPU")
def test_no_gpu(new_node):
    assert "--cpu" in complaint(new_node)


def test_a_second_agent_disturbs_nothing(node, new_node):
    assert "another agent is running" in complaint(new_node, "--cpu", "--state", node.home / "agent")
    assert "another agent listens" in complaint(new_node, "--cpu", "--socket", node.socket)
    assert node.ask_locally({"type": "Identify"}).node == "shared"


def test_a_file_in_the_sockets_place_is_kept(new_node):
    new_node.socket.write_text("precious")
    assert "is not a socket" in complaint(new_node, "--cpu")
    assert new_node.socket.read_text() == "precious"


@pytest.mark.parametrize(("record", "words"), [(json.dumps({"version": 99}), "format 99"), ("{", "damaged")])
def test_an_unreadable_record_is_not_overwritten(new_node, record, words):
    path = new_node.home / "agent/private/record.json"
    path.parent.mkdir(parents=True)
    path.write_text(record)
    assert words in complaint(new_node, "--cpu")
    assert path.read_text() == record


@pytest.mark.gpu
def test_nvml_readings_reach_the_server(new_node):
    for gpu in new_node.join(cpu=False).online_gpus():
        assert gpu["kind"] == "gpu"
        assert gpu["uuid"].startswith("GPU-")
        assert 0 <= gpu["memory_used"] < gpu["memory_total"]
        assert 0 <= gpu["load_percent"] <= 100
        assert 0 < gpu["temperature_c"] < 110
        assert 1 < gpu["power_w"] < 2000
