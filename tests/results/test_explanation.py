import io

import pytest
from results.synthetic_run import config, full_run, write_run
from rich.console import Console

from sigmavortex.errors import InputError
from sigmavortex.results.explanation import explain_question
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
    text = explained(large_run, "q1", system="calibrated -TVE", dataset="nq", variant="foreign")
    assert "calibrated −TVE · nq" in text and "nq, foreign" in text


@pytest.mark.parametrize(
    ("query_id", "filters", "message"),
    [
        ("nope", {}, "look like 'q0'"),
        ("q1", {"system": "papr"}, "Did you mean 'paper'"),
        ("q1", {"dataset": "hotpot"}, "Did you mean 'hotpotqa'"),
        ("q1", {"variant": "forign"}, "Did you mean 'foreign'"),
    ],
)
def test_an_unknown_name_is_explained(large_run, query_id, filters, message):
    with pytest.raises(InputError, match=message):
        explained(large_run, query_id, **filters)
