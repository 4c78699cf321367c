"""Query expansion, stale passages and citations."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from sigmavortex import Pipeline
from sigmavortex.datasets.documents import file_of, read_documents
from sigmavortex.settings.options import Staleness
from sigmavortex.stages import citations, expansion, staleness

PRIVATE = "How long do observations stay private?"


@pytest.mark.parametrize(
    ("question", "intent", "entities", "sub_questions"),
    [
        ("Why did Lehman Brothers collapse?", "causal", ["Lehman Brothers"], []),
        ("What is entropy?", "definitional", [], []),
        ("How do I sort a list?", "procedural", [], []),
        (
            "Which is larger, France or Spain?",
            "comparative",
            ["France", "Spain"],
            ["Which is larger, France?", "Which is larger, Spain?"],
        ),
        ("When did it open and who built it?", "temporal", [], ["When did it open?", "who built it?"]),
        ("Who owns the firm that built the bridge?", "factual", [], ["the firm that built the bridge"]),
    ],
)
def test_analysis(handbook, question, intent, entities, sub_questions):
    assert handbook("bm25").analyse(question) == expansion.Analysis(intent, entities, sub_questions)


def test_further_queries_are_fused_by_rank(handbook):
    parts = ["How wide is the mirror?", "when does the shuttle leave?"]
    question, plain = "How wide is the mirror and when does the shuttle leave?", handbook("naive")
    ranks = [each.candidates.set_index("title")["rank"] for each in plain.query_batch([question, *parts])]
    single, double = plain.using(settings={"expand.sub_questions": True}).query_batch([PRIVATE, question])
    fused = double.candidates.set_index("title")["retrieval"]
    assert fused.to_dict() == pytest.approx(sum(1 / (2 + rank) for rank in ranks).to_dict())
    assert fused.is_monotonic_decreasing
    assert single.passages == plain.query(PRIVATE).passages


def test_freshness_halves_towards_its_floor():
    days = np.array([[730, 365, 0, np.nan], [np.nan] * 4])
    assert staleness.freshness(days, Staleness()).tolist() == [[1, 0.75, 0.625, 1], [1] * 4]
    later = Staleness(as_of=date.fromordinal(365), weight=1)
    assert staleness.freshness(days[:1], later).tolist() == [[1, 1, 0.5, 1]]


def test_dates_reach_titles_only_when_asked(tmp_path):
    (tmp_path / "a.md").write_text("---\ndate: 2020-01-02\nupdated: '2021-03-04'\n---\n# Leave\n\nTen days.")
    rows = pd.DataFrame({"title": ["Pay", None], "text": ["Monthly.", "Weekly."], "Date": pd.Timestamp("2022-05-06")})
    assert [each.title for source in (tmp_path, rows) for each in read_documents(source)] == ["Leave (a.md)", "Pay", ""]
    titles = [each.title for source in (tmp_path, rows) for each in read_documents(source, dates=True)]
    assert [str(staleness.date_of(title)) for title in titles] == ["2021-03-04", "2022-05-06", "2022-05-06"]
    assert (titles[0], file_of(titles[0])) == ("Leave (2021-03-04, a.md)", "a.md")
    assert staleness.date_of("Part 1234-56-78") is None


def test_the_stale_twin_loses_sds(handbook):
    penalised = handbook("paper", staleness=True)
    before, after = (
        pipeline.query(PRIVATE).candidates.set_index("title")["sds"]
        for pipeline in (penalised.using(settings={"staleness": False}), penalised)
    )
    ratio = after / before
    assert ratio["Data policy (2024-06-01, data.md)"] == 1
    assert ratio["Data policy (2019-06-01, archive/data.md)"] == pytest.approx(0.5 + 0.5 * 2 ** (-1827 / 365))


@pytest.mark.parametrize(
    ("reply", "answer", "cited"),
    [
        ("Paris [2]", "Paris", [("Paris", 2, "b")]),
        ("It is. [1][7] So is that [1, 2].", "It is. So is that.", [("It is.", 1, "a"), ("It is.", 7, None)]),
        ("Use items[1] or f()[2]", "Use items[1] or f()[2]", []),
    ],
)
def test_marks_are_split_from_the_answer(reply, answer, cited):
    text, found = citations.split(reply, ["a", "b"])
    assert (text, [tuple(each.values()) for each in found[:2]]) == (answer, cited)


def test_citations_are_asked_for_and_checked_against_the_window(warm):
    prompts = []

    def llm(context, question):
        prompts.append((context, question))
        return "The Moon causes tides [1]. Cheese is why [3]."

    texts = ["The Moon causes the tides.", {"title": "Wind", "text": "Uneven heating causes wind."}]
    result = Pipeline(texts, "bm25", llm=llm, settings={"citations": True}, progress=False).query("What causes tides?")
    assert prompts[0][0] == "[1] \nThe Moon causes the tides.\n\n[2] Wind\nUneven heating causes wind."
    assert prompts[0][1].startswith("What causes tides? Cite")
    assert (result.answer, result.row["citations_valid"]) == ("The Moon causes tides. Cheese is why.", 0.5)
    assert result.citations()[["number", "in_context", "rouge_1"]].fillna(-1).values.tolist() == [
        [1, True, 1],
        [3, False, -1],
    ]
