"""How well support catches one false detail: in long answers that people judged, and in planted copies of true ones.

    SIGMAVORTEX_DATA=DIR python benchmarks/support_details.py [--cache DIR]

It uses the half of RAGTruth's questions and the manuals that were not fitted on, the questions of dev/, and WiCE.
"""

import argparse

import numpy as np
import pandas as pd
from support_cases import Case, ragtruth_cases, short_answers, with_false_detail
from support_checks import by_judge, wice_cases

from sigmavortex.fitting.checking import auroc
from sigmavortex.hashing import text_key

RESAMPLES = 1_000


def planted(cases: list[Case]) -> list[Case]:
    return [each for case in cases if (false := with_false_detail(case)) for each in (case, false)]


def figures(is_true: np.ndarray, support: np.ndarray) -> dict[str, float]:
    return {
        "auroc": auroc(support[is_true], support[~is_true]) or np.nan,
        "true_supported": (support[is_true] >= 0.5).mean(),
        "false_supported": (support[~is_true] >= 0.5).mean(),
    }


def with_intervals(cases: list[Case], support: np.ndarray) -> pd.DataFrame:
    """The bootstrap draws whole questions, as answers to one question are alike."""
    is_true, generator = np.array([case.kind == "true" for case in cases]), np.random.default_rng(0)
    groups = list(
        pd.DataFrame(index=[text_key(case.question or case.answer) for case in cases]).groupby(level=0).indices.values()
    )
    draws = (
        np.concatenate([groups[at] for at in generator.integers(len(groups), size=len(groups))])
        for _ in range(RESAMPLES)
    )
    low, high = (
        pd.DataFrame(figures(is_true[drawn], support[drawn]) for drawn in draws).quantile([0.025, 0.975]).to_numpy()
    )
    return pd.Series(figures(is_true, support)).to_frame("value").assign(ci_low=low, ci_high=high, n=len(cases))


def case_sets() -> dict[str, list[Case]]:
    short, long = list(short_answers(for_fitting=False, per_dataset=40)), list(ragtruth_cases(for_fitting=False))
    return {
        "planted_wikipedia": planted([case for case in short if case.dataset == "wikipedia"]),
        "planted_manuals": planted([case for case in short if case.dataset == "manuals"]),
        "ragtruth": [whole for whole, _ in long],
        "ragtruth_planted": planted([whole for whole, _ in long if whole.kind == "true"]),
        "wice": [case._replace(kind="true" if case.kind == "wice_supported" else "false") for case in wice_cases()],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cache")
    cache = parser.parse_args().cache
    tables = {name: with_intervals(cases, np.array(by_judge(cases, cache)[0])) for name, cases in case_sets().items()}
    print(pd.concat(tables, names=["cases", "figure"]).round(3).to_csv(), end="")
