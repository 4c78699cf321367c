import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sigmavortex.results.statistics import Stratum, gold_clusters, holm, means, medians, paired_p_values


def stratum(clusters, name="data", start=0):
    return Stratum(name, start + np.arange(len(clusters)), np.asarray(clusters))


def test_questions_linked_through_gold_passages_form_one_cluster():
    labels = gold_clusters([["a", "b"], ["c"], ["b", "d"], [], None, ["d"]])
    assert labels[0] == labels[2] == labels[5]
    assert len(set(labels)) == 4


def test_an_unbounded_mean_has_students_interval():
    values = np.random.default_rng(0).exponential(size=(40, 1))
    ours = means(values, [stratum(range(40))])["data"]
    assert (ours.ci_low[0], ours.ci_high[0]) == pytest.approx(stats.ttest_1samp(values[:, 0], 0).confidence_interval())


@pytest.mark.parametrize(("right", "asked"), [(0, 6), (6, 6), (1, 2), (2, 30), (150, 300)])
def test_a_share_has_the_exact_binomial_interval(right, asked):
    values = (np.arange(asked) < right).astype(float)[:, None]
    ours = means(values, [stratum(range(asked))], limits=(0, 1))["data"]
    assert (ours.ci_low[0], ours.ci_high[0]) == pytest.approx(stats.binomtest(right, asked).proportion_ci(), abs=1e-9)


def draws(kind, random, shape):
    """Values of one kind, their true mean, and their limits."""
    if kind == "f1":  # mostly 0 or 1, with partial credit between
        return np.where(random.random(shape) < 0.7, random.random(shape) < 0.3, random.random(shape)), 0.36, (0, 1)
    if kind == "difference":
        return random.choice([-1.0, 0, 1], shape, p=[0.05, 0.8, 0.15]), 0.1, (-1, 1)
    if kind == "clustered":  # a question has its neighbour's score half of the time
        shared = np.repeat(random.random((shape[0] // 2, shape[1])), 2, axis=0)
        return (np.where(random.random(shape) < 0.7, shared, random.random(shape)) < 0.4).astype(float), 0.4, (0, 1)
    if kind == "tokens":
        return random.gamma(9, 50, shape), 450, None
    return (random.random(shape) < kind).astype(float), kind, (0, 1)


def coverage(kind, questions, sets):
    values, truth, limits = draws(kind, np.random.default_rng(questions), (questions * sets, 1000))
    clusters = np.arange(questions) // (2 if kind == "clustered" else 1)
    *_, found = means(values, [stratum(clusters, n, n * questions) for n in range(sets)], limits=limits).values()
    return np.mean((found.ci_low <= truth) & (truth <= found.ci_high))


@pytest.mark.parametrize("kind", [0.03, 0.3, 0.5, 0.9, "f1", "difference", "clustered", "tokens"])
@pytest.mark.parametrize("questions", [6, 30, 300])
@pytest.mark.parametrize("sets", [1, 7])
def test_intervals_cover_the_truth_at_any_size_and_are_not_too_wide_on_a_large_sample(kind, questions, sets):
    assert 0.93 <= coverage(kind, questions, sets) <= (0.98 if questions == 300 else 1)


def test_each_data_set_counts_equally_in_the_mean_and_in_its_test():
    """The large set gains 0.1 and the small one loses 0.5, so over questions there would be a gain."""
    differences = np.r_[np.arange(2000) < 200, -1.0 * (np.arange(100) < 50)][:, None]
    strata = [stratum(range(2000), "large"), stratum(range(100), "small", 2000)]
    found = means(differences, strata, limits=(-1, 1))["pooled"]
    assert found.value[0] == pytest.approx(-0.2) and found.ci_high[0] < 0
    z = 0.4 / np.sqrt(200 / 2000**2 + 50 / 100**2)
    assert paired_p_values(differences, strata)["pooled"][0] == pytest.approx(2 * stats.norm.sf(z))


def test_copies_of_a_question_do_not_narrow_the_interval():
    values = np.random.default_rng(0).random((50, 1))
    once = means(values, [stratum(range(50))])["data"]
    copied = means(np.repeat(values, 4, axis=0), [stratum(np.repeat(range(50), 4))])["data"]
    assert np.allclose(once[:3], copied[:3])
    assert copied.n[0] == 200


@pytest.mark.parametrize("statistic", [means, medians])
def test_intervals_cover_the_truth_95_times_in_100(statistic):
    random = np.random.default_rng(1)
    values = np.repeat(random.normal(size=(150, 600)), 2, axis=0) + random.normal(size=(300, 600))
    found = statistic(values, [stratum(np.repeat(range(150), 2))])["data"]
    assert np.mean((found.ci_low <= 0) & (found.ci_high >= 0)) == pytest.approx(0.95, abs=0.025)


def test_one_cluster_has_a_mean_and_no_interval():
    found = means(np.array([[0.0], [1.0]]), [stratum([0, 0])])["data"]
    assert found.value[0] == 0.5
    assert np.isnan(found.ci_low[0])


@given(st.lists(st.one_of(st.none(), st.floats(-1e3, 1e3)), min_size=4, max_size=30).filter(any))
def test_the_pooled_estimate_is_the_mean_over_the_sets_that_have_values(numbers):
    values = np.array(numbers, dtype=float)[:, None]
    strata = [stratum(range(2), "a"), stratum(range(len(values) - 2), "b", 2)]
    by_set = [np.nanmean(part) for part in (values[:2], values[2:]) if not np.isnan(part).all()]
    for statistic, expected in ((means, np.mean(by_set)), (medians, np.nanmedian(values))):
        found = statistic(values, strata)["pooled"]
        assert found.value[0] == pytest.approx(expected, abs=1e-9)
        assert found.n[0] == sum(number is not None for number in numbers)


def test_paired_test_is_mcnemars_on_right_or_wrong_scores():
    differences = np.repeat([1.0, -1.0, 0.0], [30, 14, 56])[:, None]
    p_value = paired_p_values(differences, [stratum(range(100))])["data"][0]
    assert p_value == pytest.approx(stats.chi2.sf((30 - 14) ** 2 / 44, 1))


@pytest.mark.parametrize(("differences", "expected"), [([1, 1, 1, 1, 0], 0.125), ([0, 0, 0, 0, 0], 1)])
def test_few_differences_are_never_significant(differences, expected):
    values = np.array(differences, dtype=float)[:, None]
    assert paired_p_values(values, [stratum(range(5))])["data"][0] == expected


def test_paired_test_keeps_its_level_on_clustered_questions():
    differences = np.repeat(np.random.default_rng(2).normal(size=(60, 2000)), 5, axis=0)
    p_values = paired_p_values(differences, [stratum(np.repeat(range(60), 5))])["data"]
    assert np.mean(p_values < 0.05) == pytest.approx(0.05, abs=0.015)


def test_holm_on_a_worked_case():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_a_ratio_weighs_questions_by_their_denominators():
    found = means(np.array([[1.0], [1.0], [2.0]]), [stratum(range(3))], over=np.array([[8.0], [0.0], [2.0]]))["data"]
    assert (found.value[0], found.n[0]) == (0.4, 3)
