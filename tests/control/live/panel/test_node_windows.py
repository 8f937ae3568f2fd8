from playwright.sync_api import expect

from gpupool.wire import api
from gpupool.wire.nodes import SelfTest
from tests.control.live.harness import GIB, eventually
from tests.support.panel import Panel, choose, fact, figure, press


def test_readings_are_shown_live_and_from_the_past(page, server, new_agent):
    first = new_agent(server, kind="cpu", uuid="one", load_percent=80, power_w=70.4)
    second = new_agent(server, uuid="one")
    server.run("tenant", node=first.name)
    eventually(lambda: server.api.get(f"history/{first.name}?since=1h", dict)["overall"]["load_percent"])
    first.gpus[0].load_percent = 0
    panel = Panel(page, server.sign_in_link())
    gpu = panel.follow_link(f"gpu/{first.name}:0")
    expect(gpu).to_contain_text("CPU, not a GPU")
    expect(fact(gpu, "Same card as on")).to_have_text(second.name)
    expect(gpu.locator("figcaption strong")).to_have_text(
        ["0%", "\N{EN DASH}", "\N{EN DASH}", "70 W", "\N{EN DASH}"]
    )
    expect(gpu.get_by_role("table")).to_contain_text("tenant")
    first.gpus[0].memory_used = 3 * GIB
    expect(figure(gpu, "Memory")).to_have_text("3 GiB")
    choose(gpu, "24 h")
    expect(gpu.get_by_role("img", name="Load over time; the highest is 80%")).to_be_visible()
    expect(gpu.get_by_role("img", name="Temperature: no readings")).to_be_visible()


def test_a_gpus_self_test_is_shown_and_run(page, server, new_agent):
    agent = new_agent(server, self_test=SelfTest("failed", "a bit flipped"))
    gpu = Panel(page, server.sign_in_link()).follow_link(f"gpu/{agent.name}:0")
    expect(gpu).to_contain_text("gets no new sessions: a bit flipped")
    press(gpu, "Test now")
    eventually(lambda: agent.asked_to_test == [agent.gpus[0].uuid])
    agent.gpus[0].self_test = SelfTest("testing", running=True)
    expect(gpu.get_by_role("button", name="Testing")).to_be_disabled()
    speeds = {"upload_speed": 51_240_000_000, "download_speed": 9 * 10**9, "copy_speed": 14 * 10**11}
    agent.gpus[0].self_test = SelfTest("passed", **speeds)
    expect(gpu).to_contain_text("Upload51.2 GB/sDownload9.0 GB/sWithin the GPU1400 GB/s")


def test_labels_and_states_and_taking_out_of_service(page, server, new_agent):
    agent, busy, split = new_agent(server), new_agent(server, outsiders=1), new_agent(server, mig=True)
    session = server.run(node=agent.name).id
    panel = Panel(page, server.sign_in_link())
    node = panel.search(agent.name, f"Node {agent.name}")

    press(node, "Add label")
    panel.question.get_by_label("Labels").fill("not a label")
    panel.answer("Add")
    expect(panel.question.get_by_role("alert")).to_contain_text("is not a label")
    expect(panel.question.get_by_label("Labels")).to_have_value("not a label")
    panel.question.get_by_label("Labels").fill("Fast, rack = a3")
    panel.agree("Add")
    press(node, "Remove the label fast")
    expect(node.locator(".label")).to_have_text(["rack=a3"])

    press(node, "Take out of service")
    panel.agree("Take out of service")
    expect(node.get_by_role("button", name="Return to service")).to_be_visible()
    [gpu] = (each for each in server.api.get("gpus", list[api.GpuView]) if each.node == agent.name)
    assert (gpu.drained, gpu.labels, server.session(session).moves) == (True, ["rack=a3"], [])

    hardware = panel.search("GPUs and nodes")
    choose(hardware, "GPUs")
    for each, state in ((agent, "out of service"), (busy, "used outside"), (split, "split (MIG)")):
        hardware.get_by_label("Filter nodes and GPUs").fill(f"{each.name}:0")
        expect(hardware.locator("tbody .badge")).to_have_text([state])
