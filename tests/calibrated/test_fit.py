import json
import random

import numpy as np
import pytest
from rich.console import Console
from typer.testing import CliRunner

from sigmavortex.cli import app
from sigmavortex.errors import InputError
from sigmavortex.fitting.batches import folds_by_text
from sigmavortex.fitting.fit import fit, for_fitting
from sigmavortex.fitting.learning import learn_logistic
from sigmavortex.jobs.job_file import load_job
from sigmavortex.jobs.plan import make_plan
from sigmavortex.records import Question
from sigmavortex.stages.calibrated.files import SHIPPED_WEIGHTS
from sigmavortex.stages.calibrated.weights import Weights
from sigmavortex.stages.logistic import logistic

SMALL_READER = "google/flan-t5-small"


def two_hop_set(path, count, seed):
    """Made-up boats and their builders. The second passage shares no rare word with the question."""
    draw = random.Random(seed)

    def name():
        return "".join(draw.choice("bdgklmnprstv") + draw.choice("aeiou") for _ in range(3)).title()

    with path.open("w") as file:
        for number in range(count):
            boat, builder, town = name(), f"{name()} {name()}", name()
            paragraphs = [
                {"title": boat, "text": f"{boat} is a ferry that was built by {builder}.", "is_supporting": True},
                {"title": builder, "text": f"{builder} was a shipwright, born in {town}.", "is_supporting": True},
            ]
            question = f"Where was the builder of {boat} born?"
            print(
                json.dumps({"id": str(number), "question": question, "answers": [town], "paragraphs": paragraphs}),
                file=file,
            )
    return {"name": "boats", "path": str(path)}


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, executor, shared_cache):
    folder = tmp_path_factory.mktemp("fit")
    job = {"datasets": [two_hop_set(folder / "boats.jsonl", 90, 0)], "systems": ["calibrated"], "reader": SMALL_READER}
    weights = fit(for_fitting(make_plan(load_job(job))), executor, shared_cache, Console(quiet=True), 30)
    (folder / "weights.json").write_text(weights.as_text())
    return weights, str(folder / "weights.json")


def test_fitted_weights_find_the_second_hop_of_new_questions(fitted, run_job, tmp_path):
    weights, path = fitted
    run = run_job(
        datasets=[two_hop_set(tmp_path / "new.jsonl", 40, 1)],
        systems=["naive", {"name": "calibrated", "set": {"calibrated.weights": path, "sigma": False}}],
    )
    recall = run.read("queries").groupby("system")["recall_at_2"].mean()
    assert recall["calibrated"] >= 0.95 and recall["naive"] < 0.7
    assert weights.about["cross_validation"]["cosine+tve+vrc"]["boats"]["evidence_auroc"] > 0.9
    assert weights.about["confidence"]["answers"] == 30


@pytest.mark.parametrize(("labelled", "taught"), [(0, 60), (2, 62), (30, 30)])
def test_enough_unanswerable_questions_take_the_place_of_removed_gold(tmp_path, labelled, taught):
    dataset = two_hop_set(path := tmp_path / "boats.jsonl", 60, 0)
    with path.open("a") as file:
        for number in range(labelled):
            record = {"id": f"none-{number}", "question": f"Who sank boat {number}?", "answerable": False}
            print(json.dumps(record | {"answers": [], "paragraphs": []}), file=file)
    plan = for_fitting(make_plan(load_job({"datasets": [dataset], "systems": ["calibrated"], "reader": None})))
    assert len(plan.questions["boats"]["unanswerable"]) == taught


def test_answers_get_a_confidence_of_their_own(run_job, tmp_path):
    changes = {"sigma": False, "fv.use_nli": False, "fv": False}
    dataset = two_hop_set(tmp_path / "few.jsonl", 4, 2)
    rows = run_job(datasets=[dataset], systems=["calibrated"], reader=SMALL_READER, set=changes).read("queries")
    assert rows["confidence"].between(0, 1, inclusive="neither").all() and rows["confidence"].nunique() == 4


def test_weights_for_other_switches_are_refused(fitted, run_job):
    with pytest.raises(InputError, match="fitted for cosine\\+tve\\+vrc"):
        run_job(systems=["calibrated"], set={"calibrated.weights": fitted[1], "vrc": False})


def test_an_edited_file_never_reaches_lightgbm():
    text = SHIPPED_WEIGHTS.read_bytes()
    assert len(Weights.from_text(text, "shipped").trees) == 4
    for damaged in (text[:-40], text.replace(b"num_leaves=", b"num_leaves=9", 1), b"[]", b"\xff", b"[" * 10**5):
        with pytest.raises(InputError, match="changed since"):
            Weights.from_text(damaged, "damaged")


def test_the_logistic_fit_recovers_its_coefficients():
    draw = np.random.default_rng(0)
    described = [{"intercept": 1.0, "x": x} for x in draw.normal(size=4000)]
    labels = draw.random(4000) < [logistic(each, {"intercept": -1, "x": 2}) for each in described]
    assert learn_logistic(described, labels) == pytest.approx({"intercept": -1, "x": 2}, abs=0.15)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["systems=[naive]"], "nothing to fit"), (["systems=[calibrated]"], "needs 50 questions")],
)
def test_jobs_that_cannot_teach_are_refused(tmp_path, arguments, message):
    result = CliRunner().invoke(app, ["fit", "demo", "reader=null", *arguments, "--out", str(tmp_path / "w.json")])
    assert isinstance(result.exception, InputError) and message in str(result.exception)


def test_fit_overwrites_nothing_but_weights(tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    result = CliRunner().invoke(app, ["fit", "demo", "--out", str(path)])
    assert isinstance(result.exception, InputError) and path.read_text() == "mine"


def test_questions_that_share_gold_fall_in_one_fold():
    questions = [Question(str(at), f"question {at}", gold_ids=(f"own {at}", f"shared {at // 4}")) for at in range(60)]
    folds = list(folds_by_text([questions[:30], questions[30:]]).values())
    assert all(len(set(folds[start : start + 4])) == 1 for start in range(0, 60, 4))
    assert min(folds.count(fold) for fold in range(3)) >= 16
