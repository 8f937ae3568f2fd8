"""The commands of docker-compose.yml and of the units, run as plain processes."""

import json
import re
import ssl
import urllib.request

import pytest
from websockets.sync.client import connect

from gpupool import native
from tests.cli.checks import complaint
from tests.deployment.stack import HOST, JOIN_TOKEN, Stack
from tests.deployment.units import Unit
from tests.support.pool import Home, read_until_link, wait_until
from tests.support.site_authority import new_certificates

pytestmark = pytest.mark.timeout(400)
PASSWORD = "correct horse battery"
ADD_USER = ["manage", "adduser", "user1", "--password-stdin"]
HEAT = [native.DEMO_PROGRAM, "--size", 32, "--rounds", 2]


def login(home, url):
    return home.gpupool("login", url, "--username", "user1", "--password-stdin", input=PASSWORD)


def await_node(stack, name):
    log = stack.folder / f"{name}.log"
    wait_until(lambda: " offers " in log.read_text() or "gpupool: " in log.read_text(), name, 120)
    assert " offers " in log.read_text(), stack.logs()


def check_a_run(home, node):
    result = home.gpupool("run", "--node", node, "--", *HEAT)
    assert "Correct" in result.stdout, result.stderr


@pytest.fixture(scope="module")
def stack():
    with Stack() as stack:
        stack.up("cpu-agent")
        added = stack.exec("server", "gpupool", *ADD_USER, input=PASSWORD)
        assert added.returncode == 0, added.stderr
        await_node(stack, "cpu-agent")
        yield stack


@pytest.fixture(scope="module")
def authority(stack):
    wait_until(lambda: list(stack.volume("proxy").glob("caddy/certificates/**/*.crt")), "a certificate")
    return str(stack.volume("proxy") / "caddy/pki/authorities/local/root.crt")


@pytest.fixture(scope="module")
def user(stack, authority, tmp_path_factory):
    with Home(tmp_path_factory.mktemp("user"), {"SSL_CERT_FILE": authority}) as home:
        assert login(home, stack.url).stdout == f"Signed in to {stack.url} as user1.\n"
        yield home


def test_a_user_runs_a_program_over_tls(user):
    check_a_run(user, "cpu")


def test_a_new_pool_takes_no_plain_http_and_no_client_that_distrusts_it(stack, authority, tmp_path):
    with Home(tmp_path) as home:
        assert f"only TLS. Use {stack.url} " in complaint(login(home, stack.plain_url))
        assert f"{stack.url} is not trusted" in complaint(login(home, stack.url))


def test_a_browser_is_led_to_tls_and_gets_the_feed(stack, authority):
    trusting = ssl.create_default_context(cafile=authority)
    cookies = urllib.request.HTTPCookieProcessor()
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trusting), cookies
    browser = urllib.request.build_opener(*handlers)
    link = re.search(r"https://\S+", stack.exec("server", "gpupool", "manage", "signinlink", "user1").stdout)[
        0
    ]
    with browser.open(link.replace(stack.url, stack.plain_url)) as page:
        assert page.url.startswith(stack.url)
    assert {cookie.secure for cookie in cookies.cookiejar} == {True}
    headers = {"Cookie": "; ".join(f"{cookie.name}={cookie.value}" for cookie in cookies.cookiejar)}
    address = stack.url.replace("https", "wss") + "/ws/feed"
    with connect(address, ssl=trusting, origin=stack.url, additional_headers=headers, proxy=None) as feed:
        assert "cpu" in json.loads(feed.recv(60))["nodes"]


def test_a_program_outlives_the_restart_of_its_agents_unit(stack, authority, user, tmp_path):
    unit = Unit("gpupool-agent.service")
    # With these, systemd's stop is SIGTERM to the agent alone, and takes no folder from its executors.
    assert (unit.settings["KillMode"], unit.settings["RuntimeDirectoryPreserve"]) == (["process"], ["yes"])
    assert "PrivateTmp" not in unit.settings
    settings = {"GPUPOOL_SERVER": stack.url, "GPUPOOL_JOIN_TOKEN": JOIN_TOKEN, "SSL_CERT_FILE": authority}
    settings |= {"GPUPOOL_NAME": "far", "GPUPOOL_CPU": "1", "GPUPOOL_LISTEN": HOST}
    with Home(tmp_path) as node:
        agent = unit.start(node, **settings)
        assert " offers " in agent.stdout.readline(), agent.stderr.read()
        program = user.start("run", "--node", "far", "--", *HEAT, "--paced")
        print(file=program.stdin, flush=True)
        assert "step" in program.stdout.readline(), program.stderr.read()
        serving = node.executors() + node.relays()

        agent.terminate()
        assert agent.wait(30) == 0
        agent = unit.start(node, **settings, GPUPOOL_STOP_SESSIONS_ON_EXIT="1")
        assert " offers " in agent.stdout.readline(), agent.stderr.read()
        assert node.executors() + node.relays() == serving != []
        assert "Correct" in program.communicate("\n", 60)[0]


def test_a_sqlite_pool_is_carried_over_and_served_with_the_sites_certificate(tmp_path):
    variables = {"GPUPOOL_TLS": "/tls/server.pem /tls/key.pem", "GPUPOOL_WORKERS": "1"}
    with Stack("deploy/compose.cpu.yml", **variables) as stack, Home(tmp_path) as user:
        with Home(stack.volume("server"), {"GPUPOOL_JOIN_TOKEN": JOIN_TOKEN}) as old:
            options = f"--host {HOST} --port {stack.ports['8470']} --agent-port {stack.ports['8471']}"
            read_until_link(Unit("gpupool-server.service").start(old, SERVER_OPTIONS=options))
            assert old.gpupool(*ADD_USER, input=PASSWORD).returncode == 0
            assert login(user, stack.plain_url).returncode == 0
        user.env["SSL_CERT_FILE"] = str(new_certificates(stack.volume("deploy/tls")).authority)

        stack.up("agent")
        await_node(stack, "agent")
        check_a_run(user, HOST)  # with the address and the token that it had

        again = stack.exec("carry-over", *stack.services["carry-over"]["command"])
        assert (again.returncode, again.stdout, again.stderr) == (0, "", "")
        (stack.volume("server") / "plain-http").unlink()
        assert "only TLS" in complaint(user.gpupool("ps"))
        assert login(user, stack.url).returncode == 0
        assert len(json.loads(user.gpupool("ps", "--all", "--json").stdout)) == 1


def test_no_server_starts_if_the_old_pool_cannot_be_read():
    with Stack() as stack:
        (stack.volume("server") / "pool.sqlite3").write_text("not a database" * 100)
        result = stack.exec("carry-over", *stack.services["carry-over"]["command"])
        assert (result.returncode, result.stderr[:9]) == (1, "gpupool: ")
        assert not (stack.volume("server") / "carried-over").exists()
    for name in ("server", "controller"):
        assert stack.services[name]["depends_on"]["carry-over"] == {
            "condition": "service_completed_successfully"
        }
