import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from sigmavortex.stages.calibrated.null import Null, fold_of, log_p_values

SCORES = st.lists(st.integers(-40, 40).map(lambda value: value / 4), min_size=20, max_size=60).map(np.array)


def test_p_counts_the_null_scores_at_or_over_a_score():
    p = np.exp(log_p_values(np.arange(99.0), np.array([98.0, 89.0, 49.0])))
    assert p == pytest.approx([0.02, 0.11, 0.51])


@given(SCORES, SCORES)
def test_p_falls_with_the_score_and_is_never_under_the_conformal_one_inside_the_sample(null, scores):
    scores = np.sort(scores + 0.1)
    p = np.exp(log_p_values(null, scores))
    conformal = (1 + (null >= scores[:, None]).sum(axis=1)) / (len(null) + 1)
    assert (np.diff(p) <= 1e-12).all() and (p < 1).all()
    assert (p >= np.minimum(conformal, 0.97) - 1e-9)[scores <= null.max()].all()


@pytest.mark.parametrize("draw", ["normal", "exponential", "lognormal"])
def test_false_alarms_on_fresh_scores_stay_at_the_gaussian_rate_whatever_the_distribution(draw):
    sample = getattr(np.random.default_rng(0), draw)
    sigmas = np.concatenate([Null((sample(size=2000),)).sigmas([""] * 2000, sample(size=2000)) for _ in range(50)])
    for n in (1, 2, 3):
        assert 0.85 * ndtr(-n) - 1 / 2000 < (sigmas >= n).mean() < 1.15 * ndtr(-n)


def test_a_question_is_judged_against_the_other_half():
    questions = [f"question {number}" for number in range(200)]
    halves = np.array([fold_of(question, 2) for question in questions])
    scores = np.random.default_rng(0).random(200) + 10 * halves
    sigmas = Null.in_halves(questions, scores).sigmas(questions, scores)
    assert sigmas[halves == 1].min() > 3 and sigmas[halves == 0].max() < -2


def test_the_tail_is_extrapolated_where_the_sample_cannot_reach():
    assert Null((np.arange(42.0),)).is_extrapolated(2)
    assert not Null((np.arange(43.0),)).is_extrapolated(2)
    assert np.isfinite(Null((np.zeros(30),)).sigmas(["a", "b"], np.array([-100.0, 100.0]))).all()
