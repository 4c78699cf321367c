"""A user's own card and scorer, through a whole run."""

import pytest

from sigmavortex.errors import InputError
from sigmavortex.results.regressions import check_runs

NEAR = "def score(answer, golds):\n    return abs(float(answer) - float(golds[0])) <= 1\n"


@pytest.fixture
def run(scripted, tmp_path):
    """The card and its scorer lie in a folder of their own. The reader always says 41."""
    (folder := tmp_path / "cards").mkdir()
    (folder / "sums.csv").write_text("question,answer\nWhat is 40 + 2?,42\nWhat is 3 + 4?,7\n")
    scripted.reply = lambda prompt: "41"

    def run(source, scorer="near:score"):
        (folder / "near.py").write_text(source)
        (folder / "sums.yaml").write_text(f"path: sums.csv\nscorer: '{scorer}'\n")
        return scripted.run(datasets=[str(folder / "sums.yaml")], systems=["closed_book"])

    return run


@pytest.mark.parametrize(
    ("source", "scorer", "scores"),
    [
        (NEAR, "near:score", [[0, 0], [1, 1]]),
        ("def score(answer, golds): return 0, 0.5", "near.py:score", [[0, 0.5]] * 2),
        ("def score(answer, golds): return {'em': 1, 'f1': 0.25}", "near:score", [[1, 0.25]] * 2),
    ],
)
def test_a_cards_own_scorer_gives_em_and_f1(run, source, scorer, scores):
    done = run(source, scorer)
    assert sorted(done.read("queries")[["em", "f1"]].values.tolist()) == scores
    assert done.record.datasets["sums"].scorer == "near:score"


def test_an_edited_scorer_makes_another_run_that_is_not_compared_with_the_first(run):
    strict, lenient = run(NEAR), run(NEAR.replace("<= 1", "<= 100"))
    assert lenient.read("queries")["em"].tolist() == [1, 1] and strict.record.identity != lenient.record.identity
    with pytest.raises(InputError, match="gold answers and scorer"):
        check_runs(lenient, strict, {"em": 0.1})


@pytest.mark.parametrize(
    ("source", "scorer", "message"),
    [
        ("def score(answer, golds): return 100", "near:score", "a number from 0 to 1"),
        ("def score(answer, golds): return None", "near:score", "a number from 0 to 1"),
        ("def score(answer, golds):\n    return 1 / 0", "near:score", "near.py, line 2: ZeroDivisionError"),
        (NEAR, "near:absent", "has no attribute 'absent'"),
        (NEAR, "far:score", "no Python file"),
    ],
)
def test_a_scorer_that_fails_gives_no_number(run, source, scorer, message):
    with pytest.raises(InputError, match=message):
        run(source, scorer)
