"""The report's page, opened from its file in Chromium."""

import pytest
from playwright.sync_api import sync_playwright
from results.diff.test_browser import BROWSER
from results.synthetic_run import config, random_run

from sigmavortex.results.report import write_report

pytestmark = pytest.mark.skipif(not BROWSER, reason="needs a browser: install chromium or google-chrome")
LINES_OF_A_NUMBER = """cells => cells.filter(cell => cell.firstChild).map(cell => {
    const range = document.createRange();
    range.selectNodeContents(cell.firstChild);
    return range.getClientRects().length;
})"""


def test_numbers_stay_whole_and_names_in_view_on_a_phone_and_no_table_is_cut_on_a_desktop(tmp_path):
    info = {"notes": ["Set `chunk_words` <b>lower</b>."]}
    configs = [config("naive"), config("a_system_with_a_rather_long_name")]
    run = random_run(tmp_path, configs, ["hotpotqa", "nq"], questions=6, info=info)
    address = f"file://{write_report([run], run.location, files=False).url}"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        page = browser.new_page(offline=True, viewport={"width": 390, "height": 800})
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.locator("details[open] p").inner_text() == "Set chunk_words <b>lower</b>."
        assert set(page.locator("td:not(.text):visible").evaluate_all(LINES_OF_A_NUMBER)) == {1}
        table = page.locator(".scroll").first
        assert table.evaluate("box => (box.scrollLeft = 9999, box.scrollLeft)") > 0
        assert table.get_by_text("naive").bounding_box()["x"] > 0
        page.set_viewport_size({"width": 1280, "height": 800})
        assert (
            max(page.locator(".scroll").evaluate_all("all => all.map(box => box.scrollWidth - box.clientWidth)")) == 0
        )
