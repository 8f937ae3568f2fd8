"""Streams, signals and exit status are the program's; the wrapper's own failures are one line and 125."""

import os
import pty
import select
import signal
import socket
import subprocess
import sys
import time

import pytest

from tests.sessions.runs import Run
from tests.support.pool import GPUPOOL

pytestmark = pytest.mark.parametrize("device", ["cpu"], indirect=True)


def test_streams_arguments_and_status_pass_through(pool):
    script = 'cat; printf "%s|" "$@"; echo complaint >&2; exit 42'
    arguments = ["--node", "", "a b", os.fsdecode(b"\xff\n")]
    done = pool.gpupool("run", "--", "sh", "-c", script, "sh", *arguments, input=b"\x00in\n", text=False)
    assert (done.returncode, done.stdout, done.stderr) == (42, b"\x00in\n--node||a b|\xff\n|", b"complaint\n")


def test_the_program_starts_with_the_signals_and_descriptors_of_a_native_run(pool):
    command = ["sh", "-c", "grep -E 'SigBlk|SigIgn' /proc/self/status; ls /proc/self/fd"]
    natively = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert pool.gpupool("run", "--", *command).stdout == natively.stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_signals_reach_the_program(pool, number):
    script = f"import signal; signal.pthread_sigmask(0, [{number}]); print('checkpoint', flush=True); "
    run = Run(pool, sys.executable, "-c", f"{script} exit(signal.sigwait([{number}]))").at_checkpoint()
    run.wrapper.send_signal(number)
    assert run.finish() == number


def test_ctrl_c_reaches_the_program_once(pool):
    script = """if True:
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGUSR1])
        print("ready", flush=True)
        first = signal.sigwaitinfo([signal.SIGINT])
        os.kill(os.getppid(), signal.SIGUSR1)  # comes back after any second SIGINT
        signal.sigwait([signal.SIGUSR1])
        exit(10 + (first.si_pid != 0) + (signal.SIGINT in signal.sigpending()))
    """
    terminal, side = pty.openpty()
    command = ["setsid", "--ctty", "--wait", *GPUPOOL, "run", "--", sys.executable, "-c", script]
    wrapper = pool.spawn(command, stdin=side)
    assert wrapper.stdout.readline() == "ready\n"
    os.write(terminal, b"\x03")
    assert wrapper.wait(30) == 10
    os.close(terminal)
    os.close(side)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--", "./absent"], "there is no program './absent'"),
        (["--", "no-such-command"], "there is no program 'no-such-command' on PATH"),
        (["--", "./text"], "not an executable file"),
        (["--", "./garbage"], "cannot start './garbage'"),
        (["--node", "node9", "--", "true"], "node1, node2, node3"),
        (["--memory", "900T", "--", "true"], "Ask for less with --memory"),
        (["--gpus", "4", "--", "true"], "--gpus"),
    ],
)
def test_a_run_that_cannot_start_says_why(pool, tmp_path, arguments, said):
    (tmp_path / "text").write_text("words")
    (tmp_path / "garbage").write_bytes(b"\x01\x02")
    (tmp_path / "garbage").chmod(0o755)
    done = pool.gpupool("run", *arguments, cwd=tmp_path)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (125, "")
    assert line.startswith("gpupool: ") and said in line


def test_a_program_that_drops_the_sessions_environment_is_told(pool, program):
    run = Run(pool, "env", "-u", "GPUPOOL_SESSION_SOCKET", program("counter"), 4, 1, 0)
    assert (run.finish(), run.stdout) == (2, "cudaErrorNoDevice\n")
    assert "not part of a session" in run.stderr


def test_a_web_proxy_is_not_used(pool):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        done = pool.gpupool("run", "--", "true", env={"http_proxy": address, "no_proxy": "", "NO_PROXY": ""})
        assert (done.returncode, select.select([proxy], [], [], 0)[0]) == (0, [])


def test_a_delay_is_added_to_each_round_trip(pool, program):
    def run(delay):
        command = "run", "--stats", "--node", "node2", "--", program("counter"), 1, 1, 0
        return pool.gpupool(*command, env={"GPUPOOL_LINK_DELAY_US": delay})

    began, done = time.monotonic(), run("500000")
    assert done.stdout == "ok\n"
    assert time.monotonic() - began >= 0.5 * int(done.stderr.split()[1]) > 2
    assert "Give it a whole number" in run("2ms").stderr
