"""The panel in Chromium, against a real pool with real programs."""

import shlex
import signal
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from gpupool.wire.people import NewUser
from tests.sessions.runs import Run
from tests.support import browser as browsing
from tests.support.panel import Panel, press
from tests.support.pool import Pool

# Not in conftest.py, which machines with no Playwright load too.
browser, page = browsing.browser, browsing.page


@pytest.fixture(scope="module")
def running_pool(tmp_path_factory):
    """Its own, since these tests kill its server and add a node."""
    with Pool(tmp_path_factory.mktemp("panel"), nodes=3) as pool:
        yield pool


@pytest.fixture
def panel(page, pool):
    pool.api.put("me/layout", {"layout": None}, dict)
    return Panel(page, pool.api.post("sign-in-links", None, dict)["link"])


def test_signing_in_and_dragging_a_program_home(page, pool, program):
    pool.api.tell("users", NewUser("operator", "operator", "a long password"))
    run = Run(pool, program("pointers")).at_checkpoint()
    page.goto(pool.url)
    page.get_by_label("User name").fill("operator")
    page.get_by_label("Password").fill("a long password")
    page.keyboard.press("Enter")
    panel = Panel(page)
    chip = panel.chip(run.session["id"])
    expect(chip).to_have_accessible_name(f"{run.name} of admin: remote, on node2:0")

    panel.pick_up(chip)
    expect(page.locator(".tile.suitable")).to_have_count(2)
    expect(panel.hold_over(panel.tile("node1:0"))).to_contain_text("Home to node1:0, with a pause of about")
    page.mouse.up()
    expect(panel.question).to_contain_text("Estimated pause")
    panel.agree("Move")
    expect(chip).to_have_accessible_name(f"{run.name} of admin: local, on node1:0")
    expect(panel.window("Moves and events")).to_contain_text(f"{run.name} moved from node2:0 to node1:0")
    assert run.session["vgpus"] == [{"node": "node1", "gpu": "node1:0", "local": True}]
    run.finish_well()
    expect(chip).to_have_count(0)


def test_a_rule_is_made_tried_and_fires(panel, pool, program):
    run = Run(pool, program("pointers")).at_checkpoint()
    rules = panel.search("Rules")
    press(rules, "New rule")
    rules.get_by_label("Name").fill("chatty")
    press(rules, "Add rule")
    expect(rules.get_by_role("alert")).to_contain_text("is needed")
    rules.get_by_label("Kernel launches").fill("1")
    pool.wait_until(lambda: (run.session["details"][0]["activity"] or {}).get("launches"), "its launches")
    press(rules, "Try out")
    expect(rules).to_contain_text(f"wouldMove {run.name} from node2:0 to node1:0")
    assert run.session["moves"] == []

    press(rules, "Add rule")
    expect(rules).to_contain_text(f"What it did latelydoneMove {run.name} from node2:0 to node1:0")
    assert run.nodes == ["node1"]
    run.finish_well()

    press(rules, "Ask chatty earlier")
    rules.get_by_role("switch", name="chatty").click()
    expect(rules.get_by_role("switch").first).not_to_be_checked()
    first = pool.api.get("rules", list[dict])[0]
    assert (first["name"], first["kind"], first["launches"], first["enabled"]) == (
        "chatty",
        "network",
        1,
        False,
    )
    press(rules, "Remove")
    panel.agree("Remove")
    expect(rules.get_by_role("switch")).to_have_count(1)


def test_a_node_is_drained_and_returned(panel, pool, program):
    run = Run(pool, program("pointers")).at_checkpoint()
    node = panel.search("node2", "Node node2")
    expect(node.get_by_role("table", name="Sessions on node2")).to_contain_text(run.name)
    press(node, "Drain")
    expect(panel.question).to_contain_text("It holds 1 vGPU now.")
    panel.agree("Drain")
    expect(node).to_contain_text("Who is on itNo session.")
    expect(node.locator(".toolbar .badge")).to_have_text("out of service")
    assert run.nodes == ["node1"]
    run.finish_well()
    press(node, "Return to service")
    expect(node.locator(".toolbar .badge")).to_have_text("online")


def test_the_connection_is_lost_and_regained(page, panel, pool, program):
    ending, lasting = (Run(pool, program("pointers")).at_checkpoint() for _ in range(2))
    chips = [panel.chip(run.session["id"]) for run in (ending, lasting)]
    expect(chips[0]).to_be_visible()
    pool.up.send_signal(signal.SIGSTOP)  # or it would start the server again at once
    try:
        pool.servers()[0].kill()
        expect(page.get_by_role("alert")).to_contain_text("The connection to the server is lost")
        expect(page.get_by_role("navigation")).to_contain_text("Disconnected")
        expect(panel.window("Sessions")).to_contain_text("as of")
        assert panel.violations() == []
    finally:
        pool.up.send_signal(signal.SIGCONT)
    ending.finish_well()
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(chips[0]).to_have_count(0)

    press(panel.search(lasting.name, f"Session {lasting.name}"), "Kill")
    panel.agree("Kill")
    assert lasting.wrapper.wait(60) != 0
    expect(panel.on_top).to_contain_text("killed by admin")


def test_the_command_of_add_node_joins_one(panel, pool, tmp_path):
    press(panel.window("GPUs and nodes"), "Add node")
    window = panel.window("Add node")
    press(window, "Make the command")
    variable, command, *arguments = shlex.split(window.locator(".copyable code").inner_text())
    own = [
        "--cpu",
        "--name",
        "fourth",
        "--listen",
        "127.0.0.1",
        "--state",
        tmp_path,
        "--socket",
        tmp_path / "socket",
    ]
    pool.spawn(
        [Path(sys.executable).with_name(command), *arguments, *own], env=dict([variable.split("=", 1)])
    )
    expect(window).to_contain_text("fourth has joined.")
    expect(panel.tile("fourth:0")).to_contain_text("free")
