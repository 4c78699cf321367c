import numpy as np
import pandas as pd
import pytest

from sigmavortex.results import views

SETTINGS = {"tve.enabled": True, "tve.alpha": 0.5, "tve.beta": 0.25, "tve.gamma": 0.25, "fv.delta": 0.15}
SETTINGS |= {"rfg.alpha": 0.4, "rfg.beta": 0.35, "rfg.gamma": 0.25, "reader.max_input_tokens": 1000}
WINDOW = pd.DataFrame(
    {
        "passage_id": list("abcde"),
        "is_gold": [True, False, False, True, False],
        "dropped_by": [None, None, "rfg", "cpg", "cpg"],
        "tve": [0.9, 0.8, 0.7, 0.6, 0.5],
        "sds": np.float32([0.9, 0.8, 0.73, 0.4, 0.1]),
        "purged_at_esr": [None, None, None, 2.66015, 1.7],
        "phi": [0.38086, 0.33018, 0.28896, None, None],
    }
)


def test_stage_counts_follow_the_order_of_the_stages():
    assert views.stage_counts(WINDOW).values.tolist() == [["pool", 0, 5, 2], ["cpg", 2, 3, 1], ["rfg", 1, 2, 1]]


def test_arms_are_weighted():
    arms = views.score_by_arm(WINDOW[:1].assign(cos_sem=1.0, cos_syn=0.8, cos_cau=0.8), SETTINGS)
    assert arms.values.tolist() == [["a", 0.5, 0.2, 0.2, 0.9]]


def test_drift_categories_include_their_lower_bound():
    assert views.drift_categories(WINDOW).values.tolist() == [["minor", 1, 1], ["moderate", 2, 0], ["severe", 2, 1]]


def test_purge_history_ends_at_the_questions_esr():
    history = views.purge_history(WINDOW, {"esr": 4.42517}).drop(columns="sds")
    assert history.values.tolist() == [[1, "e", 1.7, 2.66015], [2, "d", 2.66015, 4.42517]]


def test_the_factors_multiply_to_the_worked_phi():
    factors = views.phi_breakdown(WINDOW, SETTINGS)
    product = factors.filter(like="factor").prod(axis="columns")
    assert (product / product.sum()).tolist() == pytest.approx(factors["phi"].tolist(), abs=1e-5)


def test_token_budget_has_a_row_only_where_a_prompt_was_read():
    query = {"prompt_tokens": 800, "overflow_ids": ["x"], "context_cut": False}
    assert views.token_budget(query, SETTINGS).values.tolist() == [[800, 1000, 1, False, 0.8]]
    assert views.token_budget(query | {"prompt_tokens": None}, SETTINGS).empty


def test_sentences_are_supported_up_to_fvs_threshold():
    support = [{"sentence": "s", "passage_id": "a", "delta_r": delta_r} for delta_r in (0.15, 0.2)]
    assert views.sentence_support({"support": support}, SETTINGS | {"fv.enabled": True})["supported"].tolist() == [
        True,
        False,
    ]
