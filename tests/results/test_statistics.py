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


def test_interval_agrees_with_scipy():
    values = np.random.default_rng(0).exponential(size=(400, 1))
    ours = means(values, [stratum(range(400))])["data"]
    theirs = stats.bootstrap((values[:, 0],), np.mean, method="percentile", rng=0).confidence_interval
    assert (ours.ci_low[0], ours.ci_high[0]) == pytest.approx(theirs, abs=0.015)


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
def test_pooled_estimates_are_those_of_the_values_present(numbers):
    values = np.array(numbers, dtype=float)[:, None]
    strata = [stratum(range(2), "a"), stratum(range(len(values) - 2), "b", 2)]
    for statistic, plain in ((means, np.nanmean), (medians, np.nanmedian)):
        found = statistic(values, strata)["pooled"]
        assert found.value[0] == pytest.approx(plain(values), abs=1e-9)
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


def test_grouping_many_clusters_keeps_the_width():
    values = np.sort(np.random.default_rng(3).normal(size=(40_000, 1)), axis=0)
    found = means(values, [stratum(range(40_000))])["data"]
    assert (found.ci_high - found.ci_low)[0] == pytest.approx(2 * 1.96 / 200, rel=0.1)
