"""Fits the coefficients that join the NLI model's verdict with the checks of a claim's words, and writes them.

    python benchmarks/fitting_data.py
    sigmavortex run jobs/calibrated/support_fit.yaml --out results/support_fit
    python benchmarks/fit_support.py results/support_fit [--cache DIR]

Gold answers over gold passages, and the reader's right answers, count as supported. Another question's answer, a gold
answer without its gold, and the opposite of a yes or no count as unsupported. So do the reader's wrong answers, at
half the weight, since a context can bear out an answer that the labels do not list. For prose, and for a plain yes
or no, each question with its answer is turned into a statement. Nothing is fitted on WiCE.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from support_cases import Case, entailments, gold_cases, reader_cases

from sigmavortex.fitting.learning import learn_logistic
from sigmavortex.settings.models import JudgeSpec
from sigmavortex.stages.support.claims import Claim, claim_of, statement_claim
from sigmavortex.stages.support.measuring import COEFFICIENTS
from sigmavortex.stages.support.statements import is_yes_or_no, statement

# Each kind of case: whether it is supported, and its weight. Every gold case has two unsupported ones beside it.
LABELS = {
    "gold": (True, 1),
    "right": (True, 1),
    "other": (False, 0.5),
    "removed": (False, 0.5),
    "opposite": (False, 0.5),
    "wrong": (False, 0.5),
}
# The kind of case that denying a statement is. The gold passages bear out the denial of another question's answer.
DENIED = {"gold": "opposite", "other": "gold", "removed": "removed"}


def labelled_claims(cases: list[Case]) -> Iterator[tuple[Claim, str]]:
    for _, kind, question, answer, passages in cases:
        claim = claim_of(question, answer, passages)
        yield claim, kind
        if kind == "gold" and is_yes_or_no(answer):
            yield claim_of(question, "no" if answer.lower() == "yes" else "yes", passages), "opposite"
        if kind in ("gold", "other", "removed") and claim.kind == "phrase":
            stated = statement_claim(statement(question, answer), passages)
            yield stated, kind
            yield stated._replace(kind="yes"), kind
            yield stated._replace(kind="no"), DENIED[kind]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("--cache")
    arguments = parser.parse_args()
    labelled = list(labelled_claims([*gold_cases(arguments.run, 150), *reader_cases(arguments.run)]))
    values, _ = entailments(JudgeSpec(), [(claim.premise, claim.hypothesis) for claim, _ in labelled], arguments.cache)
    coefficients = {}
    for kind in sorted({claim.kind for claim, _ in labelled}):
        places = [place for place, (claim, _) in enumerate(labelled) if claim.kind == kind]
        labels, weights = np.array([LABELS[labelled[place][1]] for place in places]).T
        described = [labelled[place][0].features(values[place]) for place in places]
        coefficients[kind] = learn_logistic(described, labels, weights)
        print(f"{kind}: {len(places):,} claims")
    COEFFICIENTS.write_text(json.dumps(coefficients, indent=1) + "\n")
