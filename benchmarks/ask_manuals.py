"""`ask` on manuals that it was not tuned on: those of manuals/ that are for reporting.

    python benchmarks/ask_manuals.py [--fit] [--cache DIR]

With --fit, it reads every question of the other manuals, and writes the coefficients of the answer check.
"""

import argparse
import json

import pandas as pd
from manuals import MANUALS, Manual
from scipy.stats import binomtest

from sigmavortex import Pipeline
from sigmavortex.fitting.learning import learn_logistic
from sigmavortex.stages.calibrated.answer_check import COEFFICIENTS, check_features

# Under this, the check refuses whatever the reader says, so such questions teach nothing.
LEAST_RELEVANCE = -2


def asked(manual: Manual, settings: dict[str, float], cache: str | None) -> pd.DataFrame:
    with Pipeline(manual.files, "ask", settings=settings, cache=cache) as pipeline:
        results = pipeline.query_batch([*manual.answered, *manual.unanswered])
    return pd.DataFrame(
        {
            **{name: result.row[name] for name in ("question", "answer", "relevance", "evidence", "nli")},
            "manual": manual.name,
            "has_answer": result.question in manual.answered,
            "answered": result.answer is not None,
            "supported": bool(result.support) and all(each.supported for each in result.support),
            "right": manual.is_right(result.question, result.answer or ""),
        }
        for result in results
    )


def fitted(rows: pd.DataFrame) -> dict[str, dict[str, float]]:
    names, described = zip(*map(check_features, rows["relevance"], rows["evidence"], rows["nli"]), strict=True)
    return {names[0]: learn_logistic(described, rows["has_answer"].to_numpy())}


def shares(rows: pd.DataFrame) -> pd.DataFrame:
    """With exact 95% intervals. A sentence that says yes or no in other words does not count as right."""
    rows, found = rows.assign(supported_but_not_right=rows["supported"] & ~rows["right"]), []
    for (manual, has_answer), own in pd.concat([rows, rows.assign(manual="all")]).groupby(["manual", "has_answer"]):
        for figure in ("answered", "supported", *(("right", "supported_but_not_right") if has_answer else ())):
            test = binomtest(int(own[figure].sum()), len(own))
            found.append((manual, has_answer, figure, test.statistic, *test.proportion_ci(), len(own)))
    return pd.DataFrame(found, columns=["manual", "has_answer", "figure", "value", "ci_low", "ci_high", "n"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--cache")
    arguments = parser.parse_args()
    settings = {"answer_check.least": 0.0} if arguments.fit else {}
    rows = pd.concat(asked(each, settings, arguments.cache) for each in MANUALS if each.is_for_fitting == arguments.fit)
    if arguments.fit:
        coefficients = fitted(rows[rows["relevance"] >= LEAST_RELEVANCE]) | fitted(rows.assign(relevance=float("nan")))
        COEFFICIENTS.write_text(json.dumps(coefficients, indent=1) + "\n")
    else:
        print(shares(rows).round(3).to_csv(index=False), end="")
