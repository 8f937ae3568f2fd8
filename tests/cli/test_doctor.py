"""`gpupool doctor`, of the machine and the pool."""

import json
import resource
import signal

from tests.cli.checks import complaint
from tests.support.pool import Pool


def examine(home, *arguments, **options):
    result = home.gpupool("doctor", "--json", *arguments, **options)
    report = json.loads(result.stdout)
    assert (result.returncode, result.stderr) == (0 if report["ok"] else 1, "")
    findings = report["machine"] + report["pool"] + report["program"]
    assert all(finding["advice"] for finding in findings if finding["level"] != "ok")
    return findings


def problems(findings):
    return [(each["check"], each["text"], each["advice"]) for each in findings if each["level"] == "problem"]


def test_a_healthy_pool_has_nothing_wrong_and_grants_no_lease(pool):
    sessions = pool.sessions(all=True)
    findings = examine(pool)
    assert problems(findings) == []
    assert [finding["check"] for finding in findings] == [
        *("shim", "write_tracking", "limits", "agent"),
        *("sign_in", "version", "node", "gpu", "gpu"),
    ]
    assert pool.sessions(all=True) == sessions
    result = pool.gpupool("doctor", "/bin/sh")
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "Nothing is wrong.")
    assert "import nothing of CUDA" in result.stdout


def test_low_limits_and_a_missing_sign_in_are_each_named(home):
    def lower_limits():
        resource.setrlimit(resource.RLIMIT_AS, (64 << 30, 64 << 30))
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    addresses, descriptors, sign_in = problems(examine(home, preexec_fn=lower_limits))
    assert "64 GiB" in addresses[1] and "ulimit -v" in addresses[2]
    assert "ulimit -n" in descriptors[2]
    assert sign_in[:2] == ("sign_in", "no pool is set up here.") and "gpupool login" in sign_in[2]


def test_a_node_that_does_not_answer_is_named(tmp_path):
    with Pool(tmp_path) as pool:
        agent = pool.agent("node2")
        agent.send_signal(signal.SIGSTOP)
        try:
            found = problems(examine(pool))
        finally:
            agent.send_signal(signal.SIGCONT)
    assert found and all("node2" in text for _, text, _ in found)


def test_a_mistaken_name_gets_one_line(home):
    assert "there is no file 'nothing'" in complaint(home.gpupool("doctor", "nothing"))
