import json
from itertools import product

import numpy as np
import pytest

from sigmavortex.datasets.loading import load_questions
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError
from sigmavortex.index.lexical.word_forms import stems_of
from sigmavortex.locations import BUILTIN
from sigmavortex.stages.calibrated.files import SHIPPED_BANK

DEMO = BUILTIN / "datasets" / "demo.jsonl"
FOREIGN = [
    "How do I make spaghetti carbonara?",
    "Which gas fills a neon sign?",
    "Who refereed the 1966 cup final?",
    "What is the dose of aspirin for a child?",
]


def asking(folder, questions, **entry):
    path = folder / "questions.jsonl"
    path.write_text("\n".join(json.dumps({"id": str(at), "question": each}) for at, each in enumerate(questions)))
    return [{"name": "own", "path": str(path), "corpus": str(DEMO)} | entry]


@pytest.fixture(scope="module")
def demo(run_job):
    return run_job(systems=["naive", "calibrated"], variants=["gold_removed"])


def test_it_keeps_the_evidence_in_a_smaller_window_than_cosine(demo):
    naive, ours = (demo.read("queries", system=name, variant="original") for name in ("naive", "calibrated"))
    assert (ours["status"] == "selected").mean() >= 0.75
    ours = ours.query("status == 'selected'")
    assert ours["context_recall"].mean() >= max(naive["context_recall"].mean(), 0.95)
    assert ours["context_size"].mean() <= 4
    assert ours[["sigma", "p_value", "sds", "esr"]].notna().all(axis=None)


def test_hidden_gold_is_never_a_candidate_and_sigma_falls_without_it(demo):
    whole, removed = (demo.read("queries", system="calibrated", variant=each) for each in ("original", "gold_removed"))
    assert not demo.read("candidates", system="calibrated", variant="gold_removed")["is_gold"].any()
    assert (whole["sigma"] > removed["sigma"]).all()


def test_the_context_is_in_the_order_of_the_hops(demo):
    row = demo.read("queries", system="calibrated", variant="original", query_id="demo-01").iloc[0]
    titles = demo.read("passages").set_index("passage_id")["title"]
    assert titles[row["context_ids"]].tolist()[:2] == ["Eiffel Tower", "Paris"]


def test_foreign_and_empty_questions_are_refused(run_job, tmp_path):
    rows = run_job(datasets=asking(tmp_path, [*FOREIGN, "?", "of the", "鉄道" * 400]), systems=["calibrated"]).read(
        "queries"
    )
    assert (rows["status"] == "abstained").all()
    assert np.isfinite(rows["sigma"]).all()


def test_style_and_labels_change_nothing(run_job, demo, tmp_path):
    labelled = demo.read("queries", system="calibrated", variant="original")
    restyled = [question.lower().rstrip("?") for question in labelled["question"]]
    rows = run_job(datasets=asking(tmp_path, restyled), systems=["calibrated"]).read("queries")
    assert rows["sigma"].tolist() == pytest.approx(labelled["sigma"].tolist())
    assert rows["context_ids"].map(list).tolist() == labelled["context_ids"].map(list).tolist()


def test_shards_and_blocks_change_nothing(run_job, tmp_path):
    # A question mark more makes new questions of them, so that the second run cannot come from the cache.
    texts = [json.loads(line)["question"] for line in DEMO.read_text().splitlines()]
    job = {"systems": ["calibrated"], "set": {"sigma": False}}
    one, many = (
        run_job(datasets=asking(tmp_path, [text + marks for text in texts]), **job, **how).read("candidates")
        for marks, how in (("?", {}), ("??", {"index": {"shards": 7}, "block_size": 3}))
    )
    assert one["passage_id"].tolist() == many["passage_id"].tolist()
    assert one["sds"].tolist() == pytest.approx(many["sds"].tolist())


def test_a_stage_that_is_off_leaves_no_score(run_job):
    run = run_job(
        systems=["calibrated"], set={"sigma": False}, ablation=["leave_one_out", "cumulative"], candidates=True
    )
    steps = run.read("candidates").join(run.configs["ablation_step"], "config_id").groupby("ablation_step")
    scored = steps[["sds", "spiral", "depth"]].count() > 0
    assert scored.loc["full"].all() and scored.loc["−TVE"].all()
    assert scored.loc["−SDC"].tolist() == [False, True, True]
    assert scored.loc["−VRC"].tolist() == [True, False, False]
    assert (steps.get_group("−TVE").eval("tve == cos_sem")).all()
    assert steps.get_group("baseline").groupby("query_id")["cos_sem"].is_monotonic_decreasing.all()


@pytest.mark.parametrize("entry", [{"titles": False}, {"corpus": "per_question"}])
def test_untitled_and_tiny_corpora(run_job, entry):
    run = run_job(
        datasets=[{"name": "demo"} | entry], systems=["calibrated"], set={"sigma": False}, variants=["gold_removed"]
    )
    assert run.read("queries", variant="original")["context_recall"].mean() >= 0.9


def test_a_question_that_may_see_nothing_is_abstained(run_job, tmp_path):
    path = tmp_path / "one.jsonl"
    paragraphs = [{"title": "Eastmere", "text": "Eastmere is a town in Ohio.", "is_supporting": True}]
    path.write_text(json.dumps({"id": "1", "question": "Where is Eastmere?", "paragraphs": paragraphs}))
    run = run_job(
        datasets=[{"path": str(path)}], systems=["calibrated"], set={"sigma": False}, variants=["gold_removed"]
    )
    assert run.read("queries").set_index("variant")["status"].to_dict() == {
        "original": "selected",
        "gold_removed": "abstained",
    }


def test_a_small_null_of_ones_own_says_that_its_tail_is_extrapolated(run_job, tmp_path):
    path = tmp_path / "null.txt"
    path.write_text("\n".join(SHIPPED_BANK.read_text().splitlines()[:50]))
    for n, expected in ((2, False), (3, True)):
        run = run_job(systems=["calibrated"], set={"calibrated.null_from": str(path), "sigma.n": n})
        assert any("50 null questions" in note and "extrapolated" in note for note in run.info["notes"]) == expected


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"set": {"calibrated.null_from": "foreign"}}, "needs `variants"),
        ({"set": {"calibrated.null_from": "gold_removed"}, "variants": ["gold_removed"]}, "at least 20"),
        ({"set": {"calibrated.null_from": "absent.txt"}}, "No such file"),
        ({"set": {"calibrated.weights": str(DEMO)}}, "not a file that `sigmavortex fit` wrote"),
        ({"set": {"retriever": "bm25"}}, "its own search"),
    ],
)
def test_bad_settings_are_refused(run_job, job, message):
    with pytest.raises(InputError, match=message):
        run_job(systems=["calibrated"], **job)


def test_the_bank_shares_no_question_with_the_real_data(real_data):
    bank = [stems_of(line) for line in SHIPPED_BANK.read_text().splitlines()]
    for path in (real_data / "dev").iterdir():
        for question in load_questions(DatasetSpec(name="real", path=path)):
            terms = stems_of(question.text)
            assert max(len(terms & other) / len(terms | other) for other in bank) < 0.7, question.text


@pytest.mark.parametrize("label", ["gold_ids", "gold_titles"])
def test_a_null_file_hides_its_gold_however_it_names_it(run_job, tmp_path, label):
    places = [(f"Varn{letter}{other}", 1700 + at) for at, (letter, other) in enumerate(product("abcdefgh", "klmnopq"))]
    corpus = [{"id": name, "title": name, "text": f"{name} is a lighthouse built in {year}."} for name, year in places]
    questions = [{"question": f"When was the lighthouse {name} built?", label: [name]} for name, _ in places]
    for name, records in (("corpus", corpus), ("asked", questions[:10]), ("null", questions[10:])):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    dataset = {"path": str(tmp_path / "asked.jsonl"), "corpus": str(tmp_path / "corpus.jsonl")}
    changes = {"calibrated.null_from": str(tmp_path / "null.jsonl")}
    assert (run_job(datasets=[dataset], systems=["calibrated"], set=changes).read("queries")["sigma"] > 2).all()


def test_the_default_null_holds_on_the_corpus_own_subject_and_language(run_job, real_data):
    dataset = {"path": str(real_data / "other" / "xquad.ru.json"), "sample": 120}
    rows = run_job(datasets=[dataset], systems=["calibrated"], variants=["gold_removed"]).read("queries")
    passed = (rows["status"] == "selected").groupby(rows["variant"]).mean()
    assert passed["gold_removed"] <= 0.15 and passed["original"] >= 0.5


def test_a_passage_of_a_million_words_is_searched(scripted):
    filler = " ".join(f"Word{number % 5000} and more." for number in range(330_000))
    passages = {
        "Eastmere": f"Eastmere was founded by Ned Varley. {filler}",
        "Ned Varley": "Ned Varley was born in Hull.",
    }
    datasets = scripted.dataset("Where was the founder of Eastmere born?", passages, gold=passages)
    run = scripted.run(datasets=datasets, systems=["calibrated"], reader=None, set={"sigma": False})
    assert run.read("queries")["context_recall"].tolist() == [1]


def test_a_common_bridge_is_searched_together_with_the_rest_of_the_question(scripted):
    """Neither the bridge's own passages nor those of the rest have the answer among their first fifty."""
    passages = {f"Farm {number}": f"It lies in Harrow, at mile {number}." for number in range(70)}
    passages |= {f"Peak {number}": f"It is the highest summit, at mile {number}." for number in range(70)}
    passages |= {f"Note {number}": f"Nothing stands at mile {number}." for number in range(1500)}
    gold = {
        "Ned Varley": "Ned Varley was born in Harrow.",
        "Kell Tor": "Walkers climb this highest summit of Harrow, at mile 3.",
    }
    datasets = scripted.dataset("What is the highest summit where Ned Varley was born?", passages | gold, gold=gold)
    run = scripted.run(datasets=datasets, systems=["calibrated"], reader=None, set={"sigma": False})
    assert run.read("candidates")["is_gold"].sum() == 2
