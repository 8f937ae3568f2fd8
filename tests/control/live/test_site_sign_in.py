"""A real server behind a TLS proxy, with a directory and a provider at once."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.control.live.harness import Server, environment, eventually
from tests.support.browser import open_page
from tests.support.network import free_ports
from tests.support.site_directory import SITE_PASSWORD, Slapd, listens
from tests.support.site_provider import Provider

CADDYFILE = """{{
    admin off
    auto_https off
}}
:{port} {{
    bind 127.0.0.1
    tls {files.server} {files.key}
    reverse_proxy 127.0.0.1:{behind}
}}
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    if not shutil.which("caddy"):
        pytest.skip("needs caddy")
    (port, behind, _for_agents), new = free_ports(3), tmp_path_factory.mktemp
    url = f"https://127.0.0.1:{port}"
    with ExitStack() as stack:
        slapd = stack.enter_context(closing(Slapd(new("slapd"))))
        provider = stack.enter_context(closing(Provider(new("provider"), url)))
        variables = {**slapd.variables(), **provider.variables(), "GPUPOOL_PUBLIC_URL": url}
        server = stack.enter_context(closing(Server(new("server"), "--port", str(behind), **variables)))
        folder = new("proxy")
        (folder / "Caddyfile").write_text(CADDYFILE.format(port=port, files=provider.files, behind=behind))
        own_files = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        proxy = stack.enter_context(subprocess.Popen(["caddy", "run"], cwd=folder, env=own_files))
        stack.callback(proxy.kill)
        eventually(lambda: listens(port))
        yield SimpleNamespace(url=url, slapd=slapd, provider=provider)
        assert server.stop() == (0, "", "")


@pytest.fixture
def login(site, tmp_path):
    def run(*arguments, typed):
        command = [sys.executable, "-m", "gpupool", "login", site.url, *arguments]
        variables = environment(tmp_path, SSL_CERT_FILE=str(site.provider.files.authority))
        return subprocess.run(command, input=f"{typed}\n", env=variables, capture_output=True, text=True)

    return run


def test_a_browser_signs_in_at_the_provider_and_then_a_terminal(site, browser, login):
    site.provider.set_person("id-1", "member")
    with open_page(browser, ignore_https_errors=True) as page:
        # The provider's page names a style sheet on the internet.
        page.route(lambda url: not url.startswith("https://127.0.0.1:"), lambda route: route.abort())
        page.goto(f"{site.url}/sign-in/token")
        page.get_by_role("link", name="Sign in with your site account").click()
        page.get_by_placeholder("sub").fill("id-1")
        page.get_by_role("button", name="Authorize").click()
        page.get_by_role("button", name="Make a token").click()
        token = page.get_by_label("Token").input_value()
        page.get_by_role("link", name="Go to the panel").click()
        expect(page.get_by_role("navigation", name="Taskbar").get_by_role("status")).to_have_text("Live")
    said = login("--browser", typed=token).stdout
    assert f"Open {site.url}/sign-in/token" in said
    assert "as member." in said


def test_a_terminal_signs_in_with_the_directorys_password(site, login):
    # A viewer, so that the sign-in also calls the controller.
    site.slapd.add_group_of_names("auditors", site.slapd.add_person("auditor"))
    assert "as auditor." in login("--username", "Auditor", "--password-stdin", typed=SITE_PASSWORD).stdout
    assert "use --browser" in login("--username", "auditor", "--password-stdin", typed="wrong").stderr
