from playwright.sync_api import expect

from gpupool.wire import api
from gpupool.wire.nodes import SelfTest
from tests.control.live.harness import GIB, eventually

MARKUP = '<img src="x" id="injected">'


def test_moving_home_with_its_refusal_failure_and_success(page, server, new_agent):
    home, away = new_agent(server), new_agent(server)
    blocker = server.run(node=home.name, exclusive=True).id
    session = server.run(MARKUP, command=[MARKUP], node=away.name, local_proof=home.local_proof).id
    page.goto(server.sign_in_link())
    row = page.locator(f'[data-session="{session}"]')
    button = row.get_by_role("button", name="Move home")
    expect(row.locator(".name")).to_have_text(MARKUP)
    expect(page.locator(f'[data-session="{blocker}"] button')).to_have_text(["Park"])

    button.click()
    expect(row.get_by_role("alert")).to_contain_text(f"{home.name}:0 is leased exclusively")

    server.api.tell(f"sessions/{blocker}/end", api.SessionEnd("finished", 0))
    button.click()
    [order] = server.orders(session)
    expect(button).to_be_disabled()
    server.api.tell(f"moves/{order.id}/result", api.MoveResult("failed", reason=MARKUP))
    expect(row).to_contain_text(f"failed: {MARKUP}")
    expect(row.get_by_role("alert")).to_have_count(0)
    expect(page.locator("#injected")).to_have_count(0)

    button.click()
    [order] = server.orders(session)
    server.api.tell(f"moves/{order.id}/result", api.MoveResult("done", pause_ms=42, bytes=3 << 29))
    expect(row).to_contain_text(f"Moved from {away.name}:0 · paused 42 ms · 1.5 GiB")
    expect(row.get_by_text("local", exact=True)).to_be_visible()
    expect(button).to_have_count(0)


def test_gpus_a_lost_connection_and_signing_out(page, own_server, new_agent):
    server = own_server
    first = new_agent(server, kind="cpu", uuid="one", load_percent=0, power_w=70.4)
    second = new_agent(server, uuid="one")
    page.goto(server.ready["sign_in_link"])
    card = page.locator(f'[data-gpu="{first.name}:0"]')
    expect(card).to_contain_text(f"CPU, not a GPUsame card as {second.name}")
    expect(card.locator("dd")).to_have_text(["0%", "unknown of 16 GiB", "unknown", "70 W"])

    server.stop()
    expect(page.get_by_role("alert")).to_contain_text("The connection to the server is lost")
    first.gpus[0].load_percent = 55
    server.start("--port", str(server.port), "--agent-port", str(first.controller.port))
    expect(card).to_contain_text("55%")
    expect(page.get_by_role("alert")).to_have_count(0)

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Password")).to_be_visible()


def test_a_gpus_self_test_is_shown_and_run(page, server, new_agent):
    agent = new_agent(server, self_test=SelfTest("failed", MARKUP))
    page.goto(server.sign_in_link())
    card = page.locator(f'[data-gpu="{agent.name}:0"]')
    expect(card).to_contain_text(f"No new leases: {MARKUP}")
    card.get_by_role("button", name="Test now").click()
    eventually(lambda: agent.asked_to_test == [agent.gpus[0].uuid])
    agent.gpus[0].self_test = SelfTest("testing", running=True)
    expect(card.get_by_role("button")).to_be_disabled()
    speeds = {"upload_speed": 51_240_000_000, "download_speed": 9 * 10**9, "copy_speed": 14 * 10**11}
    agent.gpus[0].self_test = SelfTest("passed", **speeds)
    expect(card).to_contain_text("GB/s: 51.2 up · 9.0 down · 1400 within")


def test_progress_cancelling_parking_and_a_queued_resume(page, server, new_agent):
    agent = new_agent(server, name="The only one of its model")
    session = server.run(node=agent.name).id
    page.goto(server.sign_in_link())
    row = page.locator(f'[data-session="{session}"]')

    row.get_by_role("button", name="Park").click()
    order = server.next_order(session)
    server.api.tell(f"moves/{order.id}/progress", api.MoveProgress("paused", GIB, 4 * GIB, 2 * GIB, 40, 12))
    expect(row).to_contain_text("paused · 1 GiB of 4 GiB · 2 GiB/s · paused 12 ms · estimated pause 40 ms")
    expect(row.get_by_role("progressbar")).to_have_js_property("value", 0.25)
    row.get_by_role("button", name="Cancel").click()
    expect(row).to_contain_text("cancelling")
    server.api.tell(f"moves/{order.id}/result", api.MoveResult("failed", reason="it was cancelled"))
    expect(row).to_contain_text("The park failed: it was cancelled")

    row.get_by_role("button", name="Park").click()
    server.api.tell(f"moves/{server.next_order(session).id}/result", api.MoveResult("done", bytes=GIB))
    server.api.tell(f"gpus/{agent.name}/drain", None)
    expect(page.locator(f'[data-gpu="{agent.name}:0"] header')).to_contain_text("drained")
    expect(row.get_by_text("parked", exact=True)).to_have_count(2)
    row.get_by_role("button", name="Resume").click()
    expect(row).to_contain_text(f"Queued: {agent.name}:0 is drained")
    agent.gpus[0].drained = False
    server.api.tell(f"moves/{server.next_order(session).id}/result", api.MoveResult("done", bytes=GIB))
    expect(row).to_contain_text("Resumed from disk · 1 GiB")
    expect(row.get_by_role("button")).to_have_text(["Park"])
