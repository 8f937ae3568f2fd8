from playwright.sync_api import expect

from tests.control.live.harness import eventually
from tests.support.panel import Panel, press


def test_the_form_follows_its_rule_and_loses_no_edit(page, server):
    rule = {"name": "talkers", "kind": "network", "traffic": 2 << 20}
    server.api.tell("rules", rule)
    server.api.tell("rules/talkers/position", {"position": 1})
    rules = Panel(page, server.sign_in_link()).search("Rules")
    traffic, at_once = rules.get_by_label("Traffic", exact=True), rules.get_by_label("Most moves at once")

    def stored():
        return next(each for each in server.api.get("rules", list[dict]) if each["name"] == "talkers")

    traffic.fill("0.5")
    press(rules, "Ask talkers later")
    expect(rules.get_by_role("switch").last).to_have_accessible_name("talkers is on")
    expect(traffic).to_have_value("0.5")
    press(rules, "Save")
    expect(traffic).to_have_value("512")
    at_once.fill("7")
    press(rules, "Save")
    eventually(lambda: stored()["at_once"] == 7)
    assert stored()["traffic"] == 512 << 10

    server.api.put("rules/talkers", {"name": "talkers", "kind": "spread", "at_once": 2}, list)
    expect(at_once).to_have_value("2")
    expect(rules.get_by_label("Kind")).to_have_value("spread")

    at_once.fill("9")
    server.api.put("rules/talkers", rule, list)
    expect(rules).to_contain_text("changed elsewhere")
    expect(at_once).to_have_value("9")
    press(rules, "Load the change")
    expect(traffic).to_have_value("2")


def test_an_answer_is_shown_though_a_later_one_is_awaited(page, server):
    rules = Panel(page, server.sign_in_link()).search("Rules")
    expect(rules.get_by_role("switch", name="go-home")).to_be_visible()
    held = []
    page.route("**/api/rules", lambda route: held.append(route))
    for name in ("one", "two"):
        with page.expect_request("**/api/rules"):
            server.api.tell("rules", {"name": name, "kind": "go_home"})
    held[0].continue_()
    expect(rules.get_by_role("switch", name="one")).to_be_visible()
    page.unroute_all(behavior="ignoreErrors")
