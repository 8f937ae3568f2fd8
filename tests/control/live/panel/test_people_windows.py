"""Accounts, tokens, quotas and usage, and what each role is shown."""

import pytest
from playwright.sync_api import expect

from gpupool.errors import PoolError
from gpupool.wire import api
from gpupool.wire.http import ControlPlane
from gpupool.wire.nodes import PROTOCOL
from gpupool.wire.people import QuotaChange, QuotaView, UserChange, UserView
from tests.control.live.harness import GIB
from tests.support.panel import Panel, choose, press

# All that a window offers besides its frame's buttons and a table's headings.
DEEDS = (
    ".contents button:not(th *, .copyable *, .rules .name, :disabled), .contents [type=checkbox], .draggable"
)


@pytest.fixture
def server(own_server):
    """Nobody else could end their users' sessions afterwards."""
    return own_server


def fill(panel, **fields):
    for label, text in fields.items():
        panel.question.get_by_label(label.replace("_", " ")).first.fill(text)


def test_an_operator_manages_people(page, server, new_agent):
    panel = Panel(page, server.sign_in_link())
    people = panel.search("People")
    choose(people, "Groups")
    press(people, "Add group")
    fill(panel, Name=" chem ")
    panel.agree("Add")
    choose(people, "Users")
    press(people, "Add user")
    fill(panel, User_name="chem-1", Groups="chem; nowhere")
    panel.answer("Add")
    expect(panel.question.get_by_role("alert")).to_contain_text("nowhere")
    fill(panel, Groups="chem, ")
    panel.agree("Add")
    expect(people.get_by_role("row", name="chem-1")).to_contain_text("chem-1userchem")

    choose(people, "Tokens")
    press(people, "Make token")
    fill(panel, Name="batch", User="chem-1")
    panel.answer("Make")
    as_user = ControlPlane(server.url, panel.question.locator("code").inner_text())
    panel.agree("Done")
    agent = new_agent(server)
    as_user.tell("sessions", api.SessionRequest("job", [], PROTOCOL, node=agent.name, memory=GIB))

    choose(people, "Quotas")
    press(people, "Add quota")
    fill(panel, Name="chem-1", GPUs_at_once="2")
    panel.agree("Save")
    expect(people.get_by_role("row", name="chem-1")).to_contain_text("1 of 2")
    server.api.tell("quotas", QuotaChange("chem-1", memory=5 * GIB + 1, run_seconds=5400))
    expect(people.get_by_role("row", name="chem-1")).to_contain_text("1 GiB of 5 GiB1 h 30 min")
    press(people, "Edit the quota: chem-1")
    server.api.tell("quotas", QuotaChange("chem-1", priority=3))  # as another operator might
    fill(panel, GPUs_at_once="")
    panel.agree("Save")
    [quota] = server.api.get("quotas", list[QuotaView])
    assert (quota.gpus, quota.memory, quota.run_seconds, quota.priority) == (None, 5 * GIB + 1, 5400, 3)

    choose(people, "Tokens")
    press(people, "Revoke batch")
    panel.agree("Revoke")
    with pytest.raises(PoolError, match="does not accept this token"):
        as_user.get("me", api.User)

    usage = panel.search("Usage")
    choose(usage, "Groups")
    expect(usage.get_by_role("row", name="chem")).to_be_visible()
    with page.expect_download() as download:
        usage.get_by_role("link", name="CSV").click()
    assert "chem" in download.value.path().read_text()

    user = panel.search("chem-1", "User chem-1")
    press(user, "Edit chem-1")
    server.api.tell("users/chem-1/change", UserChange(role="viewer"))
    fill(panel, Groups="")
    panel.agree("Save")
    press(user, "Disable chem-1")
    panel.agree("Disable")
    expect(user).to_contain_text("disabled")
    [account] = (each for each in server.api.get("users", list[UserView]) if each.username == "chem-1")
    assert (account.role, account.enabled, account.groups) == ("viewer", False, [])


def test_each_role_sees_and_is_offered_only_its_own(page, server, new_agent, new_user):
    agent = new_agent(server)
    others = server.run("of-another", node=agent.name).id
    as_user, link = new_user(server, "someone")
    own = as_user.post("sessions", api.SessionRequest("own", [], PROTOCOL, node=agent.name), api.Placement).id
    heard = []
    page.on("websocket", lambda socket: socket.on("framereceived", heard.append))
    panel = Panel(page, link)

    expect(panel.window("Sessions").locator("a.name")).to_have_text(["own"])
    expect(panel.follow_link(f"session/{others}")).to_contain_text("This session cannot be shown")
    node = panel.search(agent.name, f"Node {agent.name}")
    expect(node).to_contain_text("Other users have 1 vGPU here.")
    expect(node.locator(DEEDS)).to_have_text(["own"])
    expect(panel.search("Tokens and quotas").get_by_role("radio")).to_have_count(2)
    expect(panel.search("Rules").get_by_label("Name")).to_be_disabled()
    expect(panel.window("Rules").locator(DEEDS)).to_have_count(0)
    panel.search("own", "Session own")
    assert own in "".join(heard) and others not in "".join(heard) and "of-another" not in "".join(heard)

    server.api.tell("users/someone/change", UserChange(role="viewer"))
    expect(panel.window("Sessions").locator("a.name")).to_have_text(["own", "of-another"])
    expect(page.locator(DEEDS)).to_have_text(["Try out"])

    server.api.tell("users/someone/change", UserChange(enabled=False))
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()
