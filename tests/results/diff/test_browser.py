"""The diff's page, opened from its file in Chromium."""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from results.dialogue_run import dialogue_run
from results.synthetic_run import config, random_run, write_run

from sigmavortex.results.diff.page import write_diff
from sigmavortex.results.diff.questions import Diff

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs a browser: install chromium or google-chrome")
HOSTILE = (
    "</script><!--<script>document.title='run'</script><img src=x onerror=\"document.title='run'\"> "
    "&amp; {{ 7*7 }} ${7*7} \\u0041 \" ' \u2028 \u202e 北京 😀"
)


@contextmanager
def opened(diff, fragment="", width=1280):
    """The page must ask for nothing but its own file, and raise no error."""
    address, problems = f"file://{write_diff(diff).url}", []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page(
            offline=True, viewport={"width": width, "height": 800}
        )
        page.set_default_timeout(15_000)
        page.on("request", lambda request: request.url.startswith(address) or problems.append(request.url))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.goto(address + fragment)
        yield page
    assert problems == []


def part(page, title):
    """The two systems' sections with this heading."""
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def test_a_question_shows_both_systems_answers_passages_stages_and_traces(scripted):
    run = scripted.run(systems=["paper", "ircot"])
    diff = Diff(run, "paper", "ircot")
    row = next(row for row in diff.sides[0].rows if row["answer"] and row["context_recall"] < 1)
    with opened(diff) as page:
        expect(page.locator("#list a")).to_have_count(16)
        page.get_by_role("link", name=row["question"]).click()
        expect(page.locator("h2")).to_have_text(row["question"])
        expect(page.locator(".answer").first).to_have_text(row["answer"])
        texts = run.read("passages").set_index("passage_id")["text"]
        expect(part(page, "Context").first.locator(".text")).to_have_text(texts[row["context_ids"]].tolist())
        expect(part(page, "Gold passages").first).to_contain_text("lost: ")
        last_stage = part(page, "Stages").first.locator("tr").last.locator("td")
        assert last_stage.all_inner_texts()[1:] == [str(row["context_size"]), str(int(row["context_gold"]))]
        traces = run.read("traces", system="ircot", query_id=row["query_id"])
        steps = part(page, "Searches and reader calls").last
        expect(steps.locator("> details", has_text="Search: ")).to_have_count(len(traces["query"].dropna()))
        expect(steps.locator(".step .text")).to_have_text(traces["reply"].dropna().tolist())
        prompt = steps.locator("> details", has_text="Prompt: ").last
        prompt.locator("summary").click()
        assert prompt.locator(".text").text_content() == traces["prompt"].dropna().iloc[-1]


def test_text_stays_text(tmp_path):
    key = {"dataset": HOSTILE, "variant": "original", "query_id": HOSTILE, "config_id": HOSTILE}
    query = key | dict.fromkeys(["question", "question_type", "answer", "error"], HOSTILE) | {"reply": f"{HOSTILE}!"}
    query |= {"gold_answers": [HOSTILE], "gold_ids": ["__proto__"], "context_ids": ["__proto__"], HOSTILE: 1.0}
    candidates = [key | {"passage_id": "__proto__", "rank": 1, "dropped_by": HOSTILE, HOSTILE: float("inf")}]
    traces = [key | {"step": 1, "kind": "read"} | dict.fromkeys(["prompt", "reply", "reasoning"], HOSTILE)]
    passages = [{"passage_id": "__proto__"} | dict.fromkeys(["title", "text", "source_id"], HOSTILE)]
    rows = [
        query | {"em": 0.0, "gold_dropped_by": [HOSTILE]},
        query | {"em": 1.0, "gold_dropped_by": ["constructor"], "config_id": "naive"},
    ]
    info = {"failed": 1, "first_failure": HOSTILE}
    tables = {"candidates": candidates, "traces": traces, "passages": passages}
    run = write_run(tmp_path, [config(HOSTILE), config("naive")], [rows], info, **tables)
    with opened(Diff(run, HOSTILE, "naive")) as page:
        page.get_by_role("searchbox").fill("</script><!--")
        page.locator("#list a").click()
        for selector in ("h1 .a", "h2", ".answer", "details .text", "article .warning", "#list a span"):
            assert HOSTILE in page.locator(selector).first.text_content()
        expect(part(page, "Gold passages").last).to_contain_text("lost: constructor")
        assert f"corpus id {HOSTILE}" in part(page, "Context").first.text_content()
        assert page.locator("img").count() == 0 and page.locator("script").count() == 3
        assert page.title() != "run"
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_ten_thousand_questions_are_filtered_paged_and_opened(tmp_path):
    run = random_run(tmp_path, [config("naive"), config("paper", skill=0.3)], ["hotpotqa", "nq"], questions=5000)
    diff = Diff(run, "naive", "paper")
    with opened(diff) as page:
        count = page.get_by_role("status")
        expect(count).to_have_text("1–50 of 10,000")
        assert page.locator("body *:not(script)").count() < 400, "only one page of the list is in the document"
        page.get_by_role("button", name="Next").click()
        expect(count).to_have_text("51–100 of 10,000")

        questions = diff.questions
        for title, value in (("Outcome", "naive wins"), ("Data set", "nq"), ("Where paper lost its gold", "SDC")):
            menu = page.get_by_label(title)
            menu.select_option(menu.locator("option", has_text=re.compile(f"^{value} ")).inner_text())
        is_wanted = questions["gold_lost_b"].str.contains("SDC") & (questions["winner"] == "naive")
        wanted = questions[is_wanted & (questions["dataset"] == "nq")]
        expect(count).to_have_text(f"1–50 of {len(wanted):,}")

        last = wanted.iloc[-1]
        page.get_by_role("searchbox").fill(f"number {last['query_id'][1:]}?")
        page.get_by_role("link", name=last["question"]).click()
        expect(page.locator("h2")).to_have_text(last["question"])
        context = diff.sides[0].rows[last.name]["context_ids"]
        expect(part(page, "Context").first.locator("summary")).to_contain_text(list(context))
        page.get_by_role("searchbox").fill("no such words")
        expect(count).to_have_text("No question matches.")


@pytest.fixture
def small_diff(tmp_path):
    run = random_run(tmp_path, [config("naive"), config("paper", skill=0.3)], ["hotpotqa", "nq"], questions=60)
    return Diff(run, "naive", "paper")


def test_a_question_has_an_address_and_back_undoes_each_step(small_diff):
    with opened(small_diff, "#question=nq/q7") as page:
        heading, count, menu = page.locator("h2"), page.get_by_role("status"), page.get_by_label("Data set")
        expect(heading).to_have_text("Question number 7?")
        expect(count).to_have_text("101–120 of 120")
        expect(page.locator("#list [aria-current]")).to_contain_text("number 7?")
        menu.select_option("nq")
        expect(count).to_have_text("51–60 of 60")
        page.get_by_role("searchbox").press_sequentially("number 59")
        page.get_by_role("link", name="number 59?").click()
        expect(heading).to_have_text("Question number 59?")

        page.reload()
        expect(heading).to_have_text("Question number 59?")
        expect(count).to_have_text("1–1 of 1")
        page.go_back()
        expect(heading).to_have_text("Question number 7?")
        page.go_back()
        expect(page.get_by_role("searchbox")).to_have_value("")
        expect(menu).to_have_value("nq")
        page.go_back()
        expect(menu).to_have_value("")
        expect(count).to_have_text("101–120 of 120")

        page.evaluate("location.hash = 'question=nope&dataset=nope&page=99'")
        expect(page.locator("article")).to_have_text("This page has no question nope.")
        expect(count).to_have_text("101–120 of 120")


def test_arrow_keys_move_through_the_list_and_across_its_pages(small_diff):
    texts = small_diff.questions["question"]
    with opened(small_diff) as page:
        page.locator("#list a").nth(48).click()
        for key, place in [
            ("ArrowDown", 49),
            ("ArrowDown", 50),
            ("ArrowRight", 51),
            ("ArrowLeft", 50),
            ("ArrowUp", 49),
        ]:
            page.keyboard.press(key)
            expect(page.locator("h2")).to_have_text(texts[place])
            expect(page.locator("#list [aria-current]")).to_be_in_viewport()
        page.get_by_role("searchbox").press("ArrowRight")
        assert page.url.endswith(f"/{small_diff.questions['query_id'][49]}")


def test_search_minds_neither_accents_nor_case(tmp_path):
    rows = {"query_id": ["a", "b"], "question": ["Who was Dvořák?", "Where is Malmo?"], "em": 1.0}
    run = write_run(tmp_path, [config("x"), config("y")], [rows | {"config_id": name} for name in "xy"])
    with opened(Diff(run, "x", "y")) as page:
        for typed, found in [("DVORAK", "Dvořák"), ("malmö", "Malmo")]:
            page.get_by_role("searchbox").fill(typed)
            expect(page.locator("#list a")).to_have_text([re.compile(found)])


def test_a_phone_shows_the_list_or_one_question_at_its_whole_width(scripted):
    diff = Diff(scripted.run(systems=["naive", "ircot"]), "naive", "ircot")
    fits = "document.documentElement.scrollWidth <= innerWidth"
    lines = "cells => cells.map(cell => { const text = new Range(); text.selectNodeContents(cell); "
    lines += "return text.getClientRects().length })"
    with opened(diff, width=390) as page:
        assert page.evaluate(fits) and page.locator("header table").bounding_box()["width"] < 390
        assert page.locator("header td + td").evaluate_all(lines) in ([1, 1, 1, 1, 1], [1, 1, 1, 2, 1])
        page.locator("#list a").nth(9).click()
        expect(page.locator("h2")).to_be_in_viewport()
        prompt = page.locator("section > details", has_text="Prompt: ").last
        prompt.locator("summary").click()
        assert page.evaluate(fits) and prompt.locator(".text").bounding_box()["width"] > 330
        page.get_by_role("link", name="All questions").click()
        expect(page.locator("#list")).to_be_visible()


def test_a_refusal_says_what_was_needed_and_what_the_search_found(scripted):
    systems = ["naive", {"name": "strict", "base": "sigma_rag", "set": {"sigma.n": 50}}]
    diff = Diff(scripted.run(systems=systems, variants=["gold_removed"]), "naive", "strict", variant="gold_removed")
    with opened(diff, f"#question={diff.questions['query_id'][0]}") as page:
        expect(page.locator("article")).to_contain_text("the σ gate needs 50")
        expect(part(page, "Gold passages").last).to_contain_text("removed from the corpus")
        search = part(page, "Searches and reader calls").last.locator("> details")
        expect(search.locator("> summary")).to_contain_text("0 kept")
        expect(search.locator("details", has_text="dropped")).to_have_count(20)


def test_an_agents_samples_are_one_dialogue_each(tmp_path):
    with opened(Diff(dialogue_run(tmp_path), "tags", "tools"), "#question=q") as page:
        samples = part(page, "Searches and reader calls").last.locator(".sample")
        expect(samples.locator("> summary")).to_contain_text(["1 of 2: the Seine (EM 1)", "2 of 2: Seine river"])
        expect(samples.first.locator("summary", has_text="Prompt: ")).to_have_count(1)
        expect(samples.first.get_by_text('search({"text": "Paris"})')).to_be_visible()
        expect(samples.last.locator(".step")).to_be_hidden()
