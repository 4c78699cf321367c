import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

from sigmavortex.results.curves import Exceedance, auroc_terms, risk_area_terms, risk_coverage, total_at_or_over

TIED_SCORES = st.lists(st.integers(0, 5), min_size=1, max_size=20)


def test_totals_include_the_threshold_and_skip_nulls():
    scores, thresholds = np.array([1, np.nan, 3, 2]), np.array([0, 2, 4])
    assert total_at_or_over(scores, thresholds).tolist() == [3, 2, 0]
    assert total_at_or_over(scores, thresholds, np.array([10, 20, 30, 40])).tolist() == [80, 70, 0]


@given(TIED_SCORES, TIED_SCORES)
def test_auroc_is_the_mann_whitney_statistic(high, low):
    terms = auroc_terms(np.array(high + low, dtype=float), np.arange(len(high + low)) < len(high))
    assert terms.mean() == pytest.approx(mannwhitneyu(high, low).statistic / len(high) / len(low))


def test_auroc_of_one_kind_is_null():
    assert np.isnan(auroc_terms(np.array([1.0, 2.0]), np.array([True, True]))).all()


def test_risk_and_its_area_on_a_worked_case():
    confidence, wrong = np.array([0.9, 0.5, 0.5, -np.inf]), np.array([0.0, 1, 0, 1])
    assert np.allclose(risk_coverage(confidence, wrong), [[0.25, 0.75, 1], [0, 1 / 3, 0.5]])
    assert risk_area_terms(confidence, wrong).mean() == pytest.approx((0 + 1 / 3 + 1 / 3 + 0.5) / 4)


@pytest.mark.parametrize("terms_of", [auroc_terms, risk_area_terms])
def test_pseudo_values_spread_as_the_area_does_over_samples(terms_of):
    random = np.random.default_rng(0)
    flags = random.random((600, 300)) < 0.3
    terms = np.array([terms_of(random.normal(size=300) + own, own) for own in flags])
    assert terms.std(axis=1).mean() / np.sqrt(300) == pytest.approx(terms.mean(axis=1).std(), rel=0.1)


def test_exceedance_adds_rows_of_any_length():
    rows = pa.table({"counts": [[5, 3, 1], [], [4]], "gold_z": [[-3.85], [], [-4.0]]})
    for totals in (Exceedance.of(rows), Exceedance.of(rows[2:]).plus(Exceedance.of(rows[:2]))):
        assert totals.z.tolist() == [-4, -3.9, -3.8]
        assert (totals.passages.tolist(), totals.gold.tolist(), totals.questions) == ([9, 3, 1], [2, 1, 0], 3)
