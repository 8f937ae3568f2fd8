"""What holds for all windows: axe finds nothing, markup stays text, and no other host is asked."""

from itertools import cycle

import pytest
from playwright.sync_api import expect

from gpupool.wire import api
from gpupool.wire.nodes import Activity, SelfTest
from gpupool.wire.people import NewGroup, NewNodeToken, NewToken, QuotaChange
from tests.control.live.harness import GIB
from tests.support.browser import open_page
from tests.support.cases import repeat
from tests.support.panel import Panel, choose, press

MARKUP = '<img src="x" id="injected">'


@pytest.mark.parametrize("in_turn", ["light dark", repeat("light"), repeat("dark")])
def test_every_window(browser, own_server, new_agent, in_turn):
    themes = cycle(in_turn.split())
    server = own_server
    home, away = (new_agent(server, name=MARKUP, load_percent=load) for load in (10, 40))
    cards = [{"load_percent": 60}, {"load_percent": 99}, {}, {"drained": True}]
    *_, faulty = (new_agent(server, **card) for card in [*cards, {"self_test": SelfTest("failed", MARKUP)}])
    request = {"command": [MARKUP], "node": away.name, "local_proof": home.local_proof, "exclusive": True}
    running = server.run(MARKUP, **request)
    away.activity = {running.leases[0].id: Activity(traffic=GIB, network_share=0.5)}
    server.run(f"waiting {MARKUP}", **request, wait=True)
    move = server.api.post(f"sessions/{running.id}/moves", api.MoveRequest("local"), api.MoveView)
    server.api.tell(f"moves/{move.id}/result", api.MoveResult("failed", reason=MARKUP))
    server.api.tell(f"sessions/{server.run('parking', node=home.name).id}/park", api.ParkRequest())
    server.api.tell("tokens/add", NewToken(MARKUP))
    server.api.tell("node-tokens", NewNodeToken(MARKUP))
    server.api.tell("groups", NewGroup("lab", ["admin"]))
    server.api.tell("quotas", QuotaChange(group="lab", gpus=9))

    with open_page(browser, color_scheme=(theme := next(themes))) as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        panel = Panel(page, server.sign_in_link())
        expect(page.locator("html")).to_have_attribute("data-theme", theme)
        expect(panel.chip(running.id)).to_contain_text(MARKUP)
        found = panel.violations()

        def check(part, text, selector=".window.active"):
            expect(part).to_contain_text(text)
            expect(part.get_by_text("Loading")).to_have_count(0)
            found.extend(panel.violations(selector))

        for name, title, tabs in [
            ("GPUs and nodes", None, {"Nodes": away.name, "GPUs": f"{away.name}:0"}),
            ("Pool map", None, {"Overview": "Full load"}),
            ("Queue", None, {None: MARKUP}),
            ("Rules", None, {None: "go-home"}),
            ("Usage", None, {None: "admin"}),
            (
                "People",
                None,
                {"Users": "admin", "Groups": "lab", "Tokens": MARKUP, "Quotas": "lab", "Node tokens": MARKUP},
            ),
            ("Add node", None, {None: "Paste"}),
            ("Help", None, {None: f"gpupool login {server.url}"}),
            ("admin", "User admin", {None: MARKUP}),
            (away.name, f"Node {away.name}", {None: MARKUP}),
            (f"{faulty.name}:0", f"GPU {faulty.name}:0", {None: MARKUP}),
            (MARKUP, f"Session {MARKUP}", {None: f"failed: {MARKUP}"}),
        ]:
            page.emulate_media(color_scheme=(theme := next(themes)))
            expect(page.locator("html")).to_have_attribute("data-theme", theme)
            window = panel.search(name, title)
            for tab, text in tabs.items():
                if tab:
                    choose(window, tab)
                check(window, text)
            assert page.locator("#injected").count() == 0

        for button in ("Move", "Resize", "Kill"):
            press(window, button)
            check(panel.question, MARKUP, "dialog")
            panel.agree("Cancel")
        for button, part, text in [
            ("Search", "dialog", "Pool map"),
            ("gpupool launcher", "#launcher", "Sign out"),
            ("Notifications", "#notifications", MARKUP),
        ]:
            page.get_by_role("navigation").get_by_role("button", name=button).click()
            check(page.locator(part), text, part)
            page.keyboard.press("Escape")
        assert not found, "\n".join(found)
        assert page.locator("#injected").count() == 0
        assert [url for url in asked if not url.startswith(f"{server.url}/") or url.endswith("/x")] == []
