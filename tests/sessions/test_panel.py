import pytest
from playwright.sync_api import expect

from tests.sessions.runs import Run
from tests.support.browser import open_page

pytestmark = pytest.mark.parametrize("device", ["cpu"], indirect=True)


def test_the_button_moves_a_running_program_home(pool, program):
    run = Run(pool, program("pointers")).at_checkpoint()
    with open_page() as page:
        page.goto(pool.url)
        expect(page.get_by_label("Password")).to_be_visible()
        page.goto(pool.sign_in_link)
        expect(page.locator("[data-gpu]")).to_have_count(3)
        row = page.locator(f'[data-session="{run.session["id"]}"]')
        expect(row).to_contain_text("node2:0")

        row.get_by_role("button", name="Move home").click()
        expect(row).to_contain_text("Moved from node2:0")
        expect(row.get_by_role("button", name="Move home")).to_have_count(0)
        assert run.session["vgpus"] == [{"node": "node1", "gpu": "node1:0", "local": True}]
        run.finish_well()
        expect(row).to_have_count(0)
