"""Windows, the layout, links, and the connection."""

import re
import signal

import pytest
from playwright.sync_api import expect

from tests.control.live.harness import eventually
from tests.support.browser import open_page
from tests.support.panel import Panel, choose, middle_of, press

FIRST = ["Pool map", "Sessions", "GPUs and nodes", "Moves and events"]


def titles(page):
    return page.get_by_role("dialog").get_by_role("heading", level=2)


def box_becomes(window, **wanted):
    def fits():
        return all(abs(window.bounding_box()[side] - size) <= 1 for side, size in wanted.items())

    try:
        eventually(fits, 10)
    except AssertionError:
        pytest.fail(f"it is at {window.bounding_box()}, not {wanted}")


def drag(page, handle, *, by=None, to=None):
    x, y = middle_of(handle)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(*(to or (x + by[0], y + by[1])), steps=2)
    page.mouse.up()


def stored(api):
    return api.get("me/layout", dict)["layout"] or {"windows": []}


def test_windows_are_arranged_with_the_pointer(page, server):
    panel = Panel(page, server.sign_in_link())
    expect(titles(page)).to_have_text(FIRST)
    desk = page.locator(".desk").bounding_box()
    panel.launch("Usage")
    usage = panel.window("Usage")
    title, first = usage.get_by_role("heading"), usage.bounding_box()

    drag(page, title, by=(-100, 50))
    box_becomes(usage, x=first["x"] - 100, y=first["y"] + 50, width=first["width"])
    drag(page, usage.locator(".edge.se"), by=(60, -40))
    own_size = {"width": first["width"] + 60, "height": first["height"] - 40}
    box_becomes(usage, x=first["x"] - 100, **own_size)
    drag(page, title, to=(1439, 400))
    box_becomes(usage, x=desk["x"] + desk["width"] / 2, width=desk["width"] / 2, height=desk["height"])
    drag(page, title, by=(-300, 100))
    box_becomes(usage, **own_size)
    title.dblclick()
    box_becomes(usage, **desk)
    press(usage, "Restore")
    box_becomes(usage, **own_size)

    def lies_on_top(window):
        is_hit = "(window, [x, y]) => window.contains(document.elementFromPoint(x, y))"
        return window.evaluate(is_hit, [700, 300])

    assert lies_on_top(usage)
    panel.window("Pool map").get_by_role("heading").click()
    eventually(lambda: lies_on_top(panel.window("Pool map")))
    task = page.get_by_role("navigation").get_by_role("button", name="Usage")
    task.click()
    eventually(lambda: lies_on_top(usage))
    press(usage, "Minimise")
    expect(usage).to_be_hidden()
    task.click()
    press(usage, "Close")
    expect(task).to_have_count(0)


def test_windows_are_arranged_with_keys(page, server):
    panel = Panel(page, server.sign_in_link())
    desk = page.locator(".desk").bounding_box()
    queue = panel.search("Queue")
    first = queue.bounding_box()
    for key in ("ArrowRight", "ArrowDown", "Shift+ArrowLeft"):
        page.keyboard.press(key)
    box_becomes(queue, x=first["x"] + 24, y=first["y"] + 24, width=first["width"] - 24)
    page.keyboard.press("Control+ArrowLeft")
    box_becomes(queue, x=desk["x"], width=desk["width"] / 2)
    page.keyboard.press("F6")
    expect(panel.window("Pool map")).to_be_focused()
    page.keyboard.press("Shift+F6")
    expect(queue).to_be_focused()
    page.keyboard.down("Escape")
    expect(panel.window("Pool map")).to_be_focused()
    page.keyboard.down("Escape")  # it is held, and repeats
    expect(titles(page)).to_have_text(FIRST)


def test_each_users_layout_is_kept_until_it_is_reset(page, server, new_user):
    panel = Panel(page, server.sign_in_link())
    press(panel.window("Sessions"), "Close")
    panel.search("Help")
    page.keyboard.press("Control+ArrowRight")
    page.get_by_role("button", name="gpupool launcher").click()
    choose(page.get_by_role("group", name="Launcher"), "Dark")
    eventually(lambda: stored(server.api).get("theme") == "dark")
    place = panel.window("Help").bounding_box()

    Panel(page, new_user(server, "newcomer", "viewer")[1])
    expect(titles(page)).to_have_text(FIRST)
    expect(page.locator("html")).to_have_attribute("data-theme", "light")

    Panel(page, server.sign_in_link())
    expect(titles(page)).to_have_text(["Pool map", "GPUs and nodes", "Moves and events", "Help"])
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    box_becomes(panel.window("Help"), **place)
    server.api.put("me/layout", {"layout": stored(server.api) | {"theme": "light"}}, dict)  # as another tab
    panel.launch("Reset layout")
    panel.agree("Reset")
    expect(titles(page)).to_have_text(FIRST)
    eventually(
        lambda: (
            [each["id"] for each in stored(server.api)["windows"]] == ["map", "sessions", "gpus", "events"]
        )
    )
    assert stored(server.api)["theme"] == "light"


def test_what_is_usable_of_an_odd_layout_is_opened(page, server):
    box = {"x": 7, "y": -3, "width": 0, "height": 99}
    windows = [None, 5, {"id": "constructor", "box": box}, {"id": "help"}, {"id": "node", "box": box}]
    windows += [{"id": "queue", "box": box, "snap": "toString", "level": "x"}] * 2
    server.api.put("me/layout", {"layout": {"version": 1, "windows": windows, "theme": 3}}, dict)
    panel = Panel(page, server.sign_in_link())
    expect(titles(page)).to_have_text(["Queue"])
    expect(panel.window("Queue")).to_be_in_viewport(ratio=1)


def test_a_shared_link_leads_through_the_sign_in_to_its_window(page, server, new_agent, new_user):
    gpu = f"{new_agent(server).name}:0"
    new_user(server, "colleague", password="a long password")
    panel = Panel(page, server.sign_in_link())
    press(panel.search(gpu, f"GPU {gpu}"), "Share a link")
    link = panel.question.locator("code").inner_text()
    assert link == page.url == f"{server.url}/?open=gpu/{gpu}"
    panel.agree("Done")
    panel.launch("Sign out")
    expect(page.get_by_label("Password")).to_be_visible()

    page.goto(link)
    page.get_by_label("User name").fill("colleague")
    for password in ("a wrong one", "a long password"):
        page.get_by_label("Password").fill(password)
        press(page, "Sign in")
    expect(panel.window(f"GPU {gpu}")).to_be_focused()
    expect(panel.follow_link("node/none")).to_contain_text("The pool has no none")


def test_on_a_phone_windows_are_pages(browser, server, new_agent):
    session = server.run(node=new_agent(server).name).id
    with open_page(browser, viewport={"width": 390, "height": 780}, has_touch=True, is_mobile=True) as page:
        panel = Panel(page, server.sign_in_link())
        expect(titles(page)).to_have_text(["Pool map"])
        panel.chip(session).tap()
        expect(titles(page)).to_have_text(["Session job"])
        box_becomes(panel.on_top, x=0, y=0, width=390)
        expect(panel.on_top.get_by_role("button", name="Park")).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert panel.violations() == []
        page.go_back()
        expect(titles(page)).to_have_text(["Pool map"])

        page.get_by_role("button", name="gpupool launcher").tap()
        choose(page.get_by_role("group", name="Launcher"), "Dark")
        eventually(lambda: stored(server.api).get("theme") == "dark")
    assert len(stored(server.api)["windows"]) == len(FIRST), "the desk's own arrangement was changed"


def test_a_silent_server_counts_as_lost(page, server, new_agent):
    agent = new_agent(server, load_percent=10)
    panel = Panel(page, server.sign_in_link())
    gpu = panel.follow_link(f"gpu/{agent.name}:0")
    expect(gpu.get_by_role("button", name="Drain")).to_be_enabled()
    server.process.send_signal(signal.SIGSTOP)
    try:
        expect(page.get_by_role("alert")).to_contain_text("The connection to the server is lost")
        expect(gpu).to_contain_text(re.compile(r"as of \d\d:\d\d:\d\d"))
        expect(gpu.get_by_role("button", name="Drain")).to_be_disabled()
        expect(page.get_by_role("group", name="Pool status")).to_have_count(0)
        agent.gpus[0].load_percent = 55
    finally:
        server.process.send_signal(signal.SIGCONT)
    expect(gpu).to_contain_text("55%")
    expect(gpu).not_to_contain_text("as of")
