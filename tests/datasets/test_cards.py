"""Built-in cards and users' own. The hub's data sets are stood in for by folders in their layouts."""

import pandas as pd
import pytest

from sigmavortex.datasets.cards import built_in_cards
from sigmavortex.datasets.loading import load_dataset
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError
from sigmavortex.jobs.job_file import load_job

ASKED = "Which lake does the Anselm reach?"
NO_PAGES = {"title": [], "filename": []}
ON_THE_HUB = {
    "triviaqa": {"question": ASKED, "question_id": "tc_2", "answer": {"value": "Veyra", "aliases": ["Vey"]}}
    | {"entity_pages": NO_PAGES | {"wiki_context": []}, "search_results": NO_PAGES | {"search_context": []}},
    "popqa": {"id": 7, "prop": "mouth", "obj": "Veyra", "question": ASKED, "possible_answers": '["Veyra", "Vey"]'},
    "bamboogle": {"Question": ASKED, "Answer": "Veyra"},
}


@pytest.mark.parametrize(("name", "scorer"), [("triviaqa", "triviaqa"), ("popqa", "squad"), ("bamboogle", "squad")])
def test_a_card_reads_the_hubs_layout_and_flashrags(name, scorer, write, tmp_path, monkeypatch):
    monkeypatch.setenv("SIGMAVORTEX_DATA", str(tmp_path))
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    card = DatasetSpec(name=name).resolved(tmp_path)
    assert card.hub and card.path is None
    config = f"{{config_name: {card.config or 'default'}, data_files: [{{split: {card.split}, path: a.parquet}}]}}"
    folder = write("hub/README.md", f"---\nconfigs: [{config}]\n---\n").parent
    pd.DataFrame([ON_THE_HUB[name]]).to_parquet(folder / "a.parquet")
    flashrag = write("test.jsonl", [{"id": "test_0", "question": ASKED, "golden_answers": ["Veyra"], "metadata": {}}])
    for path in (folder, flashrag):
        dataset = load_dataset(DatasetSpec(name=name, path=path), needs_corpus=False)
        assert (dataset.scorer, dataset.questions[0].text, dataset.questions[0].answers[0]) == (scorer, ASKED, "Veyra")


def test_every_built_in_card_gives_its_source_licence_and_credit(tmp_path, monkeypatch):
    monkeypatch.delenv("SIGMAVORTEX_DATA", raising=False)
    for name in built_in_cards():
        card = DatasetSpec(name=name).resolved(tmp_path)
        assert card.title and card.source and card.licence and card.credit and card.scorer


@pytest.mark.parametrize("entry", ["cards/lakes.yaml", {"card": "cards/lakes.yaml"}])
@pytest.mark.parametrize("key", ["path", "file"])
def test_a_users_card_gives_defaults_and_its_paths_lie_beside_it(write, tmp_path, entry, key):
    write("cards/asked.jsonl", [{"Prompt": f"{ASKED} {number}", "answer": "Veyra"} for number in range(3)])
    write("cards/lakes.yaml", f"{key}: asked.jsonl\ncolumns: {{question: Prompt}}\nscorer: mine:score\nsample: 2")
    [spec] = load_job({"datasets": [entry]}, {"limit": 1}).datasets
    dataset = load_dataset(spec.resolved(tmp_path), needs_corpus=False)
    assert (dataset.name, dataset.scorer) == ("lakes", "mine:score")
    assert [question.text for question in dataset.questions] == [f"{ASKED} 0"]


@pytest.mark.parametrize(
    ("card", "message"),
    [
        ("title: Lakes", "does not say where the questions are"),
        ("hub: a/b\nscoror: squad", "Did you mean 'scorer'"),
        ("hub: a/b\nscorer: sqad", "Did you mean 'squad'"),
        ("path: gone.jsonl", "No such file"),
        ("[1, 2]", "keys and values"),
    ],
)
def test_a_bad_card_is_refused_with_its_cause(write, tmp_path, card, message):
    with pytest.raises(InputError, match=message):
        DatasetSpec(name=str(write("lakes.yaml", card))).resolved(tmp_path)
