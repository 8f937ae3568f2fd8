"""The map, the table, the queue and a session's window, with wrappers that the tests play."""

import re

from playwright.sync_api import expect

from gpupool.wire import api
from gpupool.wire.nodes import Activity
from tests.control.live.harness import GIB, eventually
from tests.support.panel import Panel, choose, fact, figure, press


def test_a_drag_shows_where_a_session_can_go_and_why_not(page, own_server, new_agent):
    server = own_server
    home, away, taken = (new_agent(server) for _ in range(3))
    other = new_agent(server, name="Model B")
    server.run(node=taken.name, exclusive=True)
    placement = server.run("train", node=away.name, local_proof=home.local_proof)
    session, lease = placement.id, placement.leases[0].id
    panel = Panel(page, server.sign_in_link())
    line = page.locator(f'.remote[data-line="{session}"] path')
    expect(line).to_have_attribute("stroke-width", "1.5")
    away.activity = {lease: Activity(traffic=GIB, memory=10 * GIB)}
    expect(line).to_have_attribute("stroke-width", "5")
    home_tile, *others = (panel.tile(f"{agent.name}:0") for agent in (home, away, taken, other))

    panel.pick_up(panel.chip(session))
    expect(page.locator(".tile.suitable")).to_have_count(1)
    expect(home_tile).to_contain_class("suitable")
    for tile, why in zip(others, ("already", "leased exclusively", "same model"), strict=True):
        expect(panel.hold_over(tile)).to_contain_text(why)
    page.mouse.up()
    expect(page.get_by_role("alert")).to_contain_text(re.compile("Not moved: .*same model"))

    panel.pick_up(panel.chip(session))
    expect(panel.hold_over(home_tile)).to_contain_text(f"Home to {home.name}:0, with a pause of about 909 ms")
    page.keyboard.press("Escape")
    page.mouse.up()
    expect(page.locator(".drag-label, dialog[open], .tile.suitable")).to_have_count(0)

    # From the table onto the overview, whose first square is home's.
    choose(panel.window("Pool map"), "Overview")
    panel.pick_up(panel.window("Sessions").get_by_role("link", name="train"))
    canvas, label = page.locator(".overview canvas").first.bounding_box(), page.locator(".drag-label")
    for x in range(0, int(canvas["width"]), 18):
        page.mouse.move(canvas["x"] + x, canvas["y"] + 24)
        if page.evaluate("new Promise(requestAnimationFrame)") and page.locator(".map-caption").count():
            break
    expect(label).to_contain_text("Home to")
    page.mouse.up()
    expect(panel.question).to_contain_text("Estimated pause: 909 ms")
    assert server.session(session).moves == []
    panel.agree("Move")

    choose(panel.window("Pool map"), "Nodes")
    order = server.next_order(session)
    server.api.tell(f"moves/{order.id}/progress", api.MoveProgress("copying", GIB, 4 * GIB))
    expect(panel.window("Pool map").get_by_role("progressbar")).to_have_js_property("value", 0.25)
    expect(page.locator(f'.moving[data-line="{session}"]')).to_have_count(1)
    server.api.tell(f"moves/{order.id}/result", api.MoveResult("done", pause_ms=42))
    expect(page.locator(".toasts")).to_contain_text(f"train is now on {home.name}:0, after a pause of 42 ms.")
    page.mouse.move(0, 0)
    expect(page.locator("[data-line]").filter(visible=True)).to_have_count(1)  # of the exclusive one


def test_moving_home_with_its_refusal_failure_and_success(page, server, new_agent):
    home, away = new_agent(server), new_agent(server)
    blocker = server.run(node=home.name, exclusive=True).id
    command = ["./job", "two words"]
    placement = server.run(command=command, node=away.name, local_proof=home.local_proof)
    session = placement.id
    away.activity = {placement.leases[0].id: Activity(call_rate=1500, traffic=3 << 20, network_share=0.25)}
    panel = Panel(page, server.sign_in_link())
    window = panel.follow_link(f"session/{session}")
    expect(window).to_contain_text("./job 'two words'")
    for chart, value in {
        "CUDA calls": "1.5K/s",
        "Network traffic": "3 MiB/s",
        "Time lost to the network": "25%",
    }.items():
        expect(figure(window, chart)).to_have_text(value)
    expect(window).to_contain_text(
        "At home it would save 25% of its time, or 15 min in each hour. It cannot go"
    )

    press(window, "Move home")
    panel.answer("Move")
    expect(panel.question.get_by_role("alert")).to_contain_text(f"{home.name}:0 is leased exclusively")
    server.api.tell(f"sessions/{blocker}/end", api.SessionEnd("finished", 0))
    panel.question.get_by_text("Limit the pause").click()
    panel.question.get_by_label("Give up if").fill("70")
    panel.agree("Move")
    [order] = server.orders(session)
    assert order.max_pause_ms == 70
    expect(window.get_by_role("button", name="Move home")).to_be_disabled()
    server.api.tell(f"moves/{order.id}/result", api.MoveResult("failed", reason="the link broke"))
    expect(window).to_contain_text("failed: the link broke")
    bell = page.get_by_role("button", name="Notifications")
    expect(bell).to_have_accessible_name(re.compile(r"Notifications: [1-9]\d* unread"))
    bell.click()
    expect(page.get_by_role("group", name="Notifications")).to_contain_text("the link broke")
    expect(bell).to_have_accessible_name("Notifications: 0 unread")
    page.keyboard.press("Escape")

    press(window, "Move home")
    panel.agree("Move")
    [order] = server.orders(session)
    server.api.tell(f"moves/{order.id}/result", api.MoveResult("done", pause_ms=42, bytes=3 << 29))
    expect(window).to_contain_text(f"Moved from {away.name}:0 to {home.name}:0 · paused 42 ms · 1.5 GiB")
    expect(window.get_by_text("local", exact=True)).to_be_visible()
    expect(window.get_by_role("button", name="Move home")).to_have_count(0)

    press(window, "Resize")
    panel.question.get_by_label("Memory limit", exact=True).fill("99")
    panel.answer("Resize")
    expect(panel.question.get_by_role("alert")).to_contain_text("at most 16 GiB")
    panel.question.get_by_label("Memory limit", exact=True).fill("1.5")
    panel.agree("Resize")
    assert server.session(session).details[0].memory == 3 << 29

    server.api.tell(f"sessions/{session}/end", api.SessionEnd("finished", 3))
    expect(fact(window, "Exit status")).to_have_text("3")


def test_a_session_is_moved_by_keys_alone(page, server, new_agent):
    here, there = (new_agent(server, name="Model of the keys") for _ in range(2))
    session = server.run("typed", node=here.name, local_proof=here.local_proof).id
    panel = Panel(page, server.sign_in_link())
    panel.window("Pool map").get_by_label("Filter the map").fill("of the keys")
    expect(page.locator(".machine")).to_have_count(2)
    for key in ("Tab", "ArrowRight", "ArrowLeft", "Tab", "Tab"):
        page.keyboard.press(key)
    expect(panel.chip(session)).to_be_focused()
    page.keyboard.press("m")
    expect(panel.question.get_by_role("radio", name=f"{here.name}:0")).to_be_disabled()
    expect(panel.question.get_by_label("Filter GPUs")).to_be_focused()
    for key in ("Tab", "Space", "Enter"):
        page.keyboard.press(key)
    assert server.next_order(session).lease.gpu == f"{there.name}:0"
    expect(panel.chip(session)).to_be_focused()


def test_progress_cancelling_parking_and_a_queued_resume(page, server, new_agent):
    agent = new_agent(server, name="The only one of its model")
    session = server.run("sleeper", node=agent.name).id
    panel = Panel(page, server.sign_in_link())
    window = panel.search("sleeper", "Session sleeper")

    press(window, "Park")
    order = server.next_order(session)
    server.api.tell(f"moves/{order.id}/progress", api.MoveProgress("paused", GIB, 4 * GIB, 2 * GIB, 40, 12))
    expect(window).to_contain_text("paused · 1 GiB of 4 GiB · 2 GiB/s · paused 12 ms · estimated pause 40 ms")
    expect(window.get_by_role("progressbar")).to_have_js_property("value", 0.25)
    press(panel.window("Moves and events"), "Cancel")
    expect(window).to_contain_text("cancelling")
    server.api.tell(f"moves/{order.id}/result", api.MoveResult("failed", reason="it was cancelled"))
    expect(window).to_contain_text("The park failed: it was cancelled")

    panel.search("sleeper", "Session sleeper")
    press(window, "Park")
    server.api.tell(f"moves/{server.next_order(session).id}/result", api.MoveResult("done", bytes=GIB))
    server.api.tell(f"gpus/{agent.name}/drain", None)
    expect(window.get_by_text("parked", exact=True)).to_have_count(2)
    press(window, "Resume")
    expect(window).to_contain_text(f"Queued to resume{agent.name}:0 is drained")
    expect(panel.search("Queue")).to_contain_text(f"Resumesleeper{agent.name}:0 is drained")
    agent.gpus[0].drained = False
    server.api.tell(f"moves/{server.next_order(session).id}/result", api.MoveResult("done", bytes=GIB))
    expect(window).to_contain_text(f"Resumed on {agent.name}:0 · 1 GiB")
    expect(panel.window("Queue")).to_contain_text("Nobody is waiting")


def test_the_table_sorts_filters_and_acts_on_many(page, server, new_agent):
    agent = new_agent(server)
    ids = {f"job{number}": server.run(f"job{number}", node=agent.name).id for number in range(1, 21)}
    panel = Panel(page, server.sign_in_link())
    window = panel.window("Sessions")
    names = window.locator("a.name")
    expect(names.first).to_have_text("job20")
    assert names.count() < len(ids), "rows that are out of sight are on the page"
    press(window, "Session")
    expect(names.nth(1)).to_have_text("job2")
    names.first.focus()
    page.keyboard.press("End")
    expect(window.get_by_role("link", name="job20")).to_be_focused()
    expect(window.get_by_role("link", name="job20")).to_be_in_viewport()

    window.get_by_label("Select all").check()
    window.get_by_label("Filter sessions").fill(" JOB2 ")
    expect(names).to_have_text(["job2", "job20"])
    server.api.tell(f"sessions/{ids['job2']}/park", api.ParkRequest())
    press(window, "Park")
    panel.answer("Park")
    expect(panel.question).to_contain_text(
        re.compile("1 of 2 sessions accepted.*job2: .*already being parked")
    )
    panel.agree("Done")

    press(window, "Kill")
    page.keyboard.press("Enter")  # the focus starts on Cancel
    expect(panel.question).to_have_count(0)
    assert server.session(ids["job2"]).reason is None
    press(window, "Kill")
    panel.agree("Kill")
    assert {each.name for each in server.api.get("sessions", list[api.SessionView]) if each.reason} == {
        "job2",
        "job20",
    }


def test_the_queue_gives_reasons_and_takes_priorities(page, server, new_agent):
    agent = new_agent(server)
    server.run(node=agent.name, exclusive=True)
    first, _ = (server.run(name, node=agent.name, wait=True).id for name in ("first", "second"))
    server.run("dormant", lazy=True, wait=True)
    panel = Panel(page, server.sign_in_link())
    expect(panel.window("Sessions").get_by_role("row", name="dormant")).to_contain_text("No GPU yet")
    expect(page.get_by_role("group", name="Pool status")).to_contain_text("2 running2 queued")
    queue = panel.search("Queue")
    rows = queue.locator("tbody tr[data-index]")
    expect(rows).to_contain_text([re.compile(f"1first.*{agent.name}:0 is leased exclusively"), "2second"])
    press(queue, "Priority of second")
    panel.question.get_by_label("Priority").fill("5")
    panel.agree("Save")
    page.mouse.move(0, 0)
    expect(rows).to_contain_text(["1second", "2first"])
    press(queue, "Kill first")
    panel.agree("Kill")
    eventually(lambda: server.session(first).state == "finished")
    expect(rows).to_have_count(1)
    expect(queue).to_be_focused()

    expect(panel.search(first[:6], "Session first", hit="first")).to_contain_text("killed by admin")
    table = panel.search("Sessions")
    choose(table, "Ended")
    table.get_by_label("Filter sessions").fill("first")
    expect(table.locator("tr[data-index]")).to_contain_text(["finishedkilled by admin"])


def test_the_ranks_of_a_job_show_as_a_group(page, server, new_agent):
    agent = new_agent(server)

    def arrive(number):
        return server.run("solver", node=agent.name, wait=True, rank=api.Rank("launch", number, 3))

    job = arrive(2).job.id
    server.run("between", node=agent.name)
    arrive(0)
    panel = Panel(page, server.sign_in_link())
    queue = panel.search("Queue").locator("tbody tr[data-index]")
    expect(queue).to_contain_text(["solver 3 ranks2 of 3 ranks have arrived"])
    arrive(1)
    ranks = [f"solverrank {number}" for number in range(3)]
    expect(panel.window("Sessions").locator("a.name")).to_have_text(["between", *ranks])
    window = panel.follow_link(f"session/{job}")
    expect(fact(window, "Rank")).to_have_text("0 of 3")
    expect(window.get_by_role("table", name="Ranks").locator("a.name")).to_have_text(ranks)
    press(window, "Kill")
    expect(panel.question).to_contain_text("All the ranks of the job end too.")
