"""`gpupool up`: starting, stopping, and starting again."""

import json
import signal
import socket

import pytest

from gpupool import native
from tests.cli.checks import complaint
from tests.support.pool import Pool, is_running, read_until_link, wait_until


def test_it_listens_on_loopback_alone(pool):
    assert pool.sign_in_link.startswith(pool.url)
    assert "root" not in pool.greeting
    assert "GPUPOOL_AGENT_SOCKET" not in pool.greeting
    entries = [entry for part in (*pool.servers(), *pool.agents()) for entry in part.net_connections()]
    assert {entry.laddr.ip for entry in entries} == {"127.0.0.1"}


def test_a_second_one_in_the_same_home_is_refused(pool):
    assert "already running" in complaint(pool.gpupool("up", "--cpu", "--port", 0))
    assert len(pool.gpus()) == 2


def test_a_busy_port(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in complaint(home.gpupool("up", "--cpu", "--port", taken.getsockname()[1]))


def test_it_can_be_killed_and_started_again_and_gives_back_the_former_sign_in(home):
    former = {"url": "https://pool.example.org", "token": "former"}
    (home.home / "login.json").write_text(json.dumps(former))
    with Pool(home.home) as first:
        assert former["url"] in first.greeting
        first.up.kill()
        wait_until(lambda: not first.processes(), "its children to follow it")

    # The settings of a site's server, whose pool is not this one.
    site = {
        "GPUPOOL_DATABASE_URL": f"postgresql:///site?host={home.home}",
        "GPUPOOL_REDIS_URL": f"unix://{home.home}/redis.sock",
        "GPUPOOL_PUBLIC_URL": "https://pool.example.org",
        "GPUPOOL_OIDC_ISSUER": "https://id.example.org",
    }
    with Pool(home.home, nodes=1, env=site) as second:
        assert [gpu["id"] for gpu in second.gpus() if gpu["state"] != "offline"] == ["node1:0"]
        second.up.send_signal(signal.SIGINT)
        assert second.up.wait() == 0
        assert not second.processes()
    assert json.loads((home.home / "login.json").read_text()) == former


def test_a_part_that_dies_is_started_again(home):
    with Pool(home.home, nodes=1) as pool:
        for part in (*pool.servers(), *pool.agents()):
            part.kill()
            assert "started again" in pool.up.stdout.readline()
        wait_until(lambda: pool.agents() and pool.gpus()[0]["state"] == "free", "the node to be back")
        pool.up.send_signal(signal.SIGHUP)
        assert pool.up.wait() == 0
        assert not pool.processes()


@pytest.mark.parametrize("part", ["server", "agent"])
def test_a_part_whose_port_was_taken_meanwhile_is_tried_until_it_starts(home, part):
    with Pool(home.home, nodes=1, grace=60) as pool:
        run = pool.start("run", "--", "sh", "-c", "echo running; read line")
        assert run.stdout.readline() == "running\n"
        (victim,) = pool.servers() if part == "server" else pool.agents()
        ports = [entry.laddr.port for entry in victim.net_connections() if entry.status == "LISTEN"]
        (port,) = (port for port in ports if part == "agent" or pool.url.endswith(f":{port}"))
        pool.up.send_signal(signal.SIGSTOP)
        victim.kill()
        wait_until(lambda: not is_running(victim) and victim.num_threads() == 1, "it to end")
        with socket.create_server(("127.0.0.1", port)):
            pool.up.send_signal(signal.SIGCONT)
            assert "started again" in pool.up.stdout.readline()
            line = pool.up.stdout.readline()
            assert "will be tried again" in line and f"port {port}" in line
        wait_until(lambda: pool.gpupool("run", "--", "true").returncode == 0, "the pool to work again")
        run.communicate("\n")
        assert run.returncode == 0


def test_its_agents_get_its_settings_and_a_program_is_drained_to_another_gpu_of_its_node(home):
    options = ("--nodes", 1, "--port", 0, "--cpu-devices", 2, "--park-after", 90.5)
    greeting, _ = read_until_link(home.start("up", *options, env={"GPUPOOL_KEEP_PARKED": "600"}))
    assert "with 2 CPU devices for each" in greeting
    (agent,) = home.agents()
    assert "--park-after=90.5" in agent.cmdline()
    assert "--keep-parked" not in " ".join(agent.cmdline())
    assert agent.environ()["GPUPOOL_KEEP_PARKED"] == "600"

    program = home.start("run", "--", native.DEMO_PROGRAM, "--size", 32, "--rounds", 2, "--paced")
    print(file=program.stdin, flush=True)
    assert program.stdout.readline().startswith("step 10 of 20"), program.stderr.read()
    wait_until(lambda: [bool(gpu["memory_used"]) for gpu in home.gpus()] == [True, False], "a reading")
    drained = home.gpupool("drain", "node1:0")
    assert (drained.returncode, "moved from node1:0 to node1:1" in drained.stdout) == (0, True), drained
    wait_until(lambda: [bool(gpu["memory_used"]) for gpu in home.gpus()] == [False, True], "it to follow")
    assert "Correct" in program.communicate()[0]
