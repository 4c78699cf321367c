"""What `ask` shows of an answer's support, and the HTML pages that it reads."""

import pytest
from typer.testing import CliRunner

from sigmavortex import Pipeline
from sigmavortex.cli import app
from sigmavortex.datasets.documents import read_documents

QUESTION = "Where was the builder of Marlow born?"
PASSAGES = {
    "Marlow": "Marlow is a ferry. Its builder was Ned Varley. It is painted red.",
    "Ned Varley": "Ned Varley was a shipwright. He liked chess. He was born in Hull.",
    "Ada Finch": "Ada Finch was a builder of barges. She was born in Leith.",
}
PAGE = """<!doctype html><html><head><meta charset="windows-1252"><title>Caf\xe9 settings</title>
<style>p {color: red}</style></head><body><nav>Home Next</nav><script>alert("port")</script>
<p>The server &amp; its
<b>cli</b>ents talk.<p>Two lines<br>stand here.
<dl><dt><code>port</code></dt><dd><p>It is 5432.</p></dd></dl>
<table><tr><th>Name</th><th>Size</th></tr><tr><td><p>int</p></td><td>4 bytes</td></tr></table></body></html>"""


def test_the_default_judge_tells_a_supported_answer_from_a_wrong_hop_and_an_invention(warm):
    settings = {"sigma": False, "sdc.delta": 0, "rfg.min_share": 0}
    pipeline = Pipeline(PASSAGES, llm=lambda *_: "Hull", settings=settings, progress=False)
    result = pipeline.query(QUESTION)
    assert result.row["faithfulness"] > 0.8 and result.delta_r < 0.2
    assert result.support[0].quotes[0].text == "He was born in Hull."
    compared = pipeline.compare_answers(result, ["Leith", "Paris", "Hull"])
    assert compared["answer"].tolist() == ["Hull", "Leith", "Paris"]
    assert compared["delta_r"][0] < 0.2 < compared["delta_r"][1] and not compared["accepted"][2]


@pytest.fixture
def ask(scripted, tmp_path):
    (folder := tmp_path / "pages").mkdir()
    for title, text in PASSAGES.items():
        (folder / f"{title}.html").write_text(f"<h1>{title}</h1><p>{text}</p>")

    def ask(reply, *options):
        scripted.reply = lambda prompt: reply
        places = "--corpus", str(folder), "--cache", str(tmp_path / "cache")
        done = CliRunner().invoke(app, ["ask", QUESTION, "sigma=false", *places, *options])
        assert done.exit_code == 0, done.output
        return done.stdout

    return ask


def test_ask_quotes_the_sentences_that_support_the_answer(ask):
    shown = ask("Hull")
    assert "Supported by:" in shown and "] He was born in Hull." in shown and "Ned Varley (Ned Varley.html)" in shown


def test_ask_says_when_nothing_supports_the_answer(ask):
    shown = ask("Paris")
    assert shown.startswith("Paris\n") and "No sentence of the documents" in shown and "Supported by" not in shown


def test_ask_names_the_one_sentence_of_a_prose_answer_that_is_unsupported(ask):
    shown = ask("Ned Varley was a shipwright who was born in Hull. He later moved to Lisbon with his brother Tom.")
    assert "Supported by:" in shown and "Nothing was found to support: He later moved to Lisbon" in shown


@pytest.mark.parametrize(("options", "budget"), [((), 256), (("reader.max_new_tokens=30",), 30)])
def test_an_answer_has_room_for_prose_unless_a_budget_is_given(ask, scripted, options, budget):
    ask("Hull", *options)
    assert [request.max_new_tokens for request in scripted.inputs("read")] == [budget]


def test_an_html_page_gives_its_prose_in_the_encoding_that_it_declares(tmp_path):
    (path := tmp_path / "settings.html").write_bytes(PAGE.encode("windows-1252"))
    [passage] = read_documents(path)
    assert passage.title == "Café settings (settings.html)"
    assert (
        passage.text
        == "The server & its clients talk. Two lines stand here. port: It is 5432. Name | Size int | 4 bytes"
    )
