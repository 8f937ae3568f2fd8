import json
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from gpupool.wire.history import HistoryView, Reading
from tests.control.live.harness import environment, eventually


def test_history_is_recorded_outlasts_the_server_and_is_printed(own_server, new_agent):
    server = own_server
    agent = new_agent(server, load_percent=42)
    place = f"{agent.name}:0"
    server.run(node=agent.name)

    def overall():
        return server.api.get(f"history/{place}?since=1h", HistoryView).overall

    eventually(lambda: (leases := overall().leases) and leases.peak == 1)
    assert server.stop() == (0, "", "")
    server.start("--port", str(server.port), "--agent-port", "0")  # where the agent does not find it
    assert overall().load_percent == Reading(42, 42)

    def printed(*arguments):
        signed_in = environment(server.home, GPUPOOL_URL=server.url, GPUPOOL_TOKEN=server.api.token)
        command = [sys.executable, "-m", "gpupool", "history", *arguments]
        return subprocess.check_output(command, env=signed_in, text=True)

    title, *_, last = printed(place, "--since", "1h").splitlines()
    assert title == f"{place} over the last 1 h, in steps of 5 min: mean (peak)"
    assert last.split()[:4] == ["overall", "42%", "(42%)", "-"]
    assert json.loads(printed("--json"))["overall"]["load_percent"] == {"mean": 42, "peak": 42}


@pytest.mark.exhaustive
def test_the_api_page_needs_no_sign_in_and_no_other_host(page, server):
    answers = []
    page.on("response", answers.append)
    page.goto(f"{server.url}/api/docs")
    page.locator("#show_history").get_by_role("link", name="HistoryView").click()
    expect(page.locator("#HistoryView")).to_be_in_viewport()
    expect(page.locator("#HistoryView")).to_contain_text("list of HistoryPoint")
    assert all(answer.ok and answer.url.startswith(f"{server.url}/") for answer in answers)
