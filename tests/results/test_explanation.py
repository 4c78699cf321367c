import io
import re

import pytest
from results.synthetic_run import config, full_run, write_run
from rich.console import Console

from sigmavortex.errors import InputError
from sigmavortex.results.explain.explanation import explain_question
from sigmavortex.settings.base import flatten
from sigmavortex.settings.configuration import Settings

HOSTILE = "[/bold] \x1b[2J <b>"


def explained(run, query_id, **filters):
    console = Console(file=io.StringIO(), width=80)
    explain_question(run, query_id, console, **filters)
    return console.file.getvalue()


@pytest.fixture(scope="module")
def large_run(tmp_path_factory):
    return full_run(tmp_path_factory.mktemp("run"), questions=2)


def test_shows_every_view_and_keeps_text_as_text(tmp_path):
    settings = flatten(Settings(tve={"enabled": True}, reader={"max_input_tokens": 1024}).model_dump())
    key = {"dataset": "hotpotqa", "config_id": "paper", "variant": "original", "query_id": "q"}
    query = key | dict.fromkeys(["question", "answer"], HOSTILE) | {"prompt_tokens": 512, "esr": 4.4}
    query |= {"context_ids": ["a"], "gold_ids": ["b"], "gold_dropped_by": ["cpg"]}
    query |= {"support": [{"sentence": HOSTILE, "passage_id": "a", "delta_r": 0.1}]}
    scores = key | dict.fromkeys(["cos_sem", "cos_syn", "cos_cau", "tve", "sds"], 0.8)
    candidates = [
        scores | {"passage_id": "a", "rank": 1, "position": 1, "phi": 1.0},
        scores | {"passage_id": "b", "rank": 2, "is_gold": True, "dropped_by": "cpg", "purged_at_esr": 2.66},
    ]
    passages = [
        {"passage_id": "a", "title": HOSTILE, "text": HOSTILE},
        {"passage_id": "b", "title": "Lost", "text": ""},
    ]
    info = {"status": "running"}
    run = write_run(tmp_path, [config("paper") | settings], [[query]], info, candidates=candidates, passages=passages)
    text = explained(run, "q")
    for expected in ("UNFINISHED", "Lost", "semantic", "moderate", "2.66", "share factor", "1024", "supported"):
        assert expected in text
    assert "\x1b" not in text and text.count("[/bold]") > 4


def test_many_rows_are_listed_and_a_label_chooses_one(large_run):
    assert "--system" in explained(large_run, "q1")
    text = explained(large_run, "q1", systems=["calibrated -TVE"], datasets=["nq"], variants=["foreign"])
    assert "calibrated −TVE · nq" in text and "nq, foreign" in text


@pytest.mark.parametrize(
    ("query_id", "filters", "message"),
    [
        ("nope", {}, "look like 'q0'"),
        ("q1", {"systems": ["papr"]}, "Did you mean 'paper'"),
        ("q1", {"datasets": ["hotpot"]}, "Did you mean 'hotpotqa'"),
        ("q1", {"variants": ["forign"]}, "Did you mean 'foreign'"),
    ],
)
def test_an_unknown_name_is_explained(large_run, query_id, filters, message):
    with pytest.raises(InputError, match=message):
        explained(large_run, query_id, **filters)


def test_a_p_value_is_shown_only_where_it_is_the_questions(tmp_path):
    rows = [
        {"config_id": name, "query_id": ["q"], "sigma": 3.0, "p_value": 0.00135} for name in ("paper", "calibrated")
    ]
    run = write_run(tmp_path, [config("paper"), config("calibrated")], rows)
    assert "Scores: best passage's z 3\n" in explained(run, "q", systems=["paper"])
    assert "Scores: σ 3, p 0.00135\n" in explained(run, "q", systems=["calibrated"])


def test_passages_have_the_corpus_own_ids_and_a_judgment_is_shown_at_its_best_passage(tmp_path):
    judgments = [[{"name": "doc-7", "passage_ids": ["a", "b"], "grade": 1.0}]]
    rows = {"config_id": "naive", "query_id": ["q"], "gold_ids": [["a", "b"]], "judgments": judgments}
    rows |= {"ranked_ids": [["x", "b"]], "context_ids": [["x"]], "gold_dropped_by": [["rfg"]]}
    passages = [{"passage_id": key, "title": key.upper(), "text": "Words.", "source_id": f"id-{key}"} for key in "abx"]
    text = explained(write_run(tmp_path, [config("naive")], [rows], passages=passages), "q")
    assert re.search(r"B +id-b +2 +lost: cut to", text) and re.search(r"X +id-x +Words", text)


def test_a_refusal_says_what_sigma_was_needed_and_lists_what_was_found(tmp_path):
    key = {"dataset": "hotpotqa", "config_id": "calibrated", "variant": "original", "query_id": "q"}
    query = key | {"status": "abstained", "sigma": 1.999, "choosing_ms": 5.0, "ranked_ids": ["a"], "context_ids": []}
    traces = [key | {"step": 1, "kind": "search", "query": "Who?", "passage_ids": []}]
    passages = [{"passage_id": "a", "title": "Near miss", "text": ""}]
    text = explained(write_run(tmp_path, [config("calibrated")], [[query]], traces=traces, passages=passages), "q")
    assert "σ is 1.99, and the σ gate needs 2" in text
    assert "kept: nothing\n  best of the dropped: Near miss" in text


def test_gold_past_the_stored_ranking_has_its_rank_and_removed_gold_is_not_called_lost(tmp_path):
    key = {"dataset": "hotpotqa", "config_id": "naive", "variant": "original", "query_id": "q"}
    query = key | {"gold_ids": ["g"], "ranked_ids": ["a"], "gold_dropped_by": ["rfg"]}
    removed = query | {"variant": "gold_removed", "gold_dropped_by": ["search"]}
    candidates = [key | {"passage_id": "g", "rank": 137, "is_gold": True, "dropped_by": "rfg"}]
    passages = [{"passage_id": "g", "title": "Gold", "text": ""}]
    run = write_run(tmp_path, [config("naive")], [[query, removed]], candidates=candidates, passages=passages)
    assert re.search(r"Gold +137 +lost: cut to the context's size", explained(run, "q"))
    assert re.search(r"Gold +removed from the corpus", explained(run, "q", variants=["gold_removed"]))
