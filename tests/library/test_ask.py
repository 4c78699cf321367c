"""What `ask` shows of an answer's support, and the HTML pages that it reads."""

import json

import pytest
from typer.testing import CliRunner

from sigmavortex import Pipeline
from sigmavortex.cli import app
from sigmavortex.datasets.documents import read_documents
from sigmavortex.errors import InputError
from sigmavortex.locations import BUILTIN

HANDBOOK = BUILTIN / "examples" / "handbook"
QUESTION = "Where was the builder of Marlow born?"
PASSAGES = {
    "Marlow": "Marlow is a ferry. Its builder was Ned Varley. It is painted red.",
    "Ned Varley": "Ned Varley was a shipwright. He liked chess. He was born in Hull.",
    "Ada Finch": "Ada Finch was a builder of barges. She was born in Leith.",
}
PAGE = """<!doctype html><html><head><meta charset="windows-1252"><title>Caf\xe9 settings</title>
<style>p {color: red}</style><body><nav>Home Next</nav><script>alert("port")</script>
<p>The server &amp; its
<b>cli</b>ents talk.<p>Two lines<br>hold 10<sup>3</sup> <del>old</del> words<i style="display: none">unseen</i>
<dl><dt><code>port</code><dd><p>It is 5432.</dl>
<table><tr><td><h2>Types</h2><p>There are two.<td>
<table><tr><th>Name<th>Size<tr><td><p>int</p><td>4 bytes<tr><td>bool<td>1 byte</table></table></body></html>"""


def test_the_default_judge_tells_a_supported_answer_from_a_wrong_hop_and_an_invention(warm):
    settings = {"sigma": False, "sdc.delta": 0, "rfg.min_share": 0}
    pipeline = Pipeline(PASSAGES, llm=lambda *_: "Hull", settings=settings, progress=False)
    result = pipeline.query(QUESTION)
    assert result.row["faithfulness"] > 0.8 and result.delta_r < 0.2
    assert result.support[0].quotes[0].text == "He was born in Hull."
    compared = pipeline.compare_answers(result, ["Leith", "Paris", "Hull"])
    assert compared["answer"].tolist() == ["Hull", "Leith", "Paris"]
    assert compared["delta_r"][0] < 0.2 < compared["delta_r"][1] and not compared["accepted"][2]


@pytest.mark.parametrize("answer", ["{}", "The special code {} is used when the source cannot be tested."])
def test_the_default_judge_refuses_a_number_from_the_sentence_beside_the_right_one(warm, answer):
    text = (
        "The script should exit with code 0 if the source is good, and with a code up to 127 if it is bad. "
        "The special exit code 125 should be used when the source cannot be tested."
    )
    pipeline = Pipeline({"git-bisect": text}, llm=None, settings={"sigma": False}, progress=False)
    result = pipeline.query("Which exit code says that the source cannot be tested?")
    compared = pipeline.compare_answers(result, [answer.format(127), answer.format(125)])
    assert compared.query("accepted")["answer"].tolist() == [answer.format(125)]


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
    passages = read_documents(path)
    assert {passage.title for passage in passages} == {"Café settings (settings.html)"}
    assert [passage.text for passage in passages] == [
        "The server & its clients talk. Two lines hold 10^3 words. port: It is 5432.",
        "Types:\nThere are two. Name: int, Size: 4 bytes. Name: bool, Size: 1 byte.",
    ]


def test_ask_takes_the_size_of_chunks(ask, scripted):
    ask("Hull", "chunk_words=5")
    assert "He liked chess. He was born" not in str(scripted.inputs("read")) and "Ned" in str(scripted.inputs("read"))


def test_a_page_that_declares_no_encoding_must_be_utf_8(tmp_path):
    (path := tmp_path / "page.HTM").write_text("<p>Zoë’s café.", "utf-8")
    assert read_documents(path)[0].text == "Zoë’s café."
    path.write_text("<p>Zoë’s café.", "windows-1252")
    with pytest.raises(InputError, match=r"page\.HTM is not UTF-8"):
        read_documents(path)


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("Is the mirror of the Harrow telescope 2.4 metres wide?", "yes", ["no"]),
        ("Is the mirror of the Harrow telescope 9 metres wide?", "no", ["yes"]),
        ("Must the dome be closed in fog?", "Yes.", ["No."]),
        ("How wide is the mirror of the Harrow telescope?", "2.4 metres", ["4 metres", "2", "the", "is"]),
    ],
)
def test_the_opposite_or_a_scrap_of_the_right_answer_is_unsupported(handbook, question, right, wrong):
    pipeline = handbook("calibrated", llm=lambda *_: right, sigma=False)
    compared = pipeline.compare_answers(pipeline.query(question), [*wrong, right])
    assert compared.query("accepted")["answer"].tolist() == [right]


@pytest.fixture
def ask_handbook(warm, shared_cache):
    def ask(*arguments, typed=None):
        places = "--corpus", str(HANDBOOK), "--cache", str(shared_cache)
        done = CliRunner().invoke(app, ["ask", *arguments, "reader=google/flan-t5-small", *places], typed)
        assert done.exit_code == 0, done.output
        return done.stdout

    return ask


def test_without_a_question_each_typed_line_is_answered(ask_handbook):
    typed = "How wide is the mirror of the Harrow telescope?\n\nWhat is the best carbonara recipe?\n"
    mirror, pasta = map(json.loads, ask_handbook("--json", typed=typed).splitlines())
    assert mirror["answer"] == "2.4 metres" and mirror["p_answerable"] > 0.9 and mirror["sigma"] is None
    assert pasta["answer"] is None and not pasta["has_evidence"] and pasta["p_answerable"] < 0.1


def test_a_refusal_shows_the_nearest_passages_and_a_way_round_that_works(ask_handbook):
    question = "Which airline sells a telescope=1 ticket to Peru?"
    shown = ask_handbook(question)
    assert shown.startswith("The documents do not seem") and "(telescope.md)" in shown and "σ" not in shown
    assert not ask_handbook(question, shown.split()[-1].rstrip(".")).startswith("The documents do not seem")


def test_the_answer_check_reads_where_the_evidence_is_uncertain_and_then_goes_by_the_support(handbook):
    question, asked = "How wide is the mirror of the Harrow telescope?", []

    def result_of(answer, least):
        def reader(*given):
            asked.append(answer)
            return answer

        return handbook("ask", llm=reader, **{"answer_check.least": least}).query(question)

    right, wrong = result_of("2.4 metres", 0), result_of("Lisbon", 0)
    between = (right.p_answerable + wrong.p_answerable) / 2
    assert result_of("2.4 metres", between).answer == "2.4 metres"
    refused = result_of("Lisbon", between)
    assert (refused.status, refused.answer, refused.support, refused.row["reply"]) == ("abstained", None, [], "Lisbon")
    assert result_of("never asked", 1).status == "abstained" and "never asked" not in asked


def test_the_answer_check_serves_questions_that_its_english_models_cannot_read(warm):
    passages = {"Маяк": "Маяк на мысе построил инженер Орлов в 1861 году.", "Паром": "Паром ходит на остров по средам."}
    pipeline = Pipeline(passages, "ask", llm=None, progress=False)
    assert pipeline.query("Кто построил маяк на мысе?").has_evidence
    assert not pipeline.query("Сколько весит взрослый бегемот?").has_evidence
