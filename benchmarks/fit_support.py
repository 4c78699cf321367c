"""Fits the coefficients that join the NLI model's verdict with the checks of a claim's words, and writes them.

    python benchmarks/fitting_data.py
    sigmavortex run jobs/calibrated/support_fit.yaml --out results/support_fit
    python benchmarks/fit_support.py [results/support_fit] [--cache DIR]

Gold answers over gold passages, and the reader's right answers, count as supported. Another question's answer, a gold
answer without its gold, and the opposite of a yes or no count as unsupported. So do the reader's wrong answers, at
half the weight, since a context can bear out an answer that the labels do not list. For a single sentence, and for
a plain yes or no, each question with its answer is turned into a statement. Without a run, these stay as they are.

Prose is fitted on the sentences of half of RAGTruth's questions. The checks of details are fitted on true answers, each
beside a copy in which one detail was exchanged. Nothing is fitted on WiCE or MTRAG.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from support_cases import Case, entailments, gold_cases, ragtruth_cases, reader_cases, short_answers, with_false_detail

from sigmavortex.fitting.learning import learn_logistic
from sigmavortex.settings.models import JudgeSpec
from sigmavortex.stages.support.claims import Claim, claim_of, prose_claim, statement_claim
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
# The weight of an exchanged detail. Readers copy the right one more often than a wrong one, above all in prose.
WRONG_IN_PHRASE, WRONG_IN_SENTENCE = 0.5, 0.25


class Example(NamedTuple):
    regression: str
    claim: Claim
    is_supported: bool
    weight: float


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


def of_short_answers(run: Path) -> Iterator[Example]:
    for claim, kind in labelled_claims([*gold_cases(run, 150), *reader_cases(run)]):
        yield Example(claim.kind, claim, *LABELS[kind])


def of_prose() -> Iterator[Example]:
    """Most sentences are true, so a third of those are used, at a weight that makes up for the rest."""
    sentences = [sentence for _, own in ragtruth_cases(for_fitting=True) if len(own) > 1 for sentence in own]
    for number, case in enumerate(sentences):
        claim, is_true = prose_claim(case.question, case.answer, case.passages), case.kind == "true"
        if claim.kind == "prose" and (not is_true or number % 3 == 0):
            yield Example("prose", claim, is_true, 3 if is_true else 1)
        if is_true and number % 3 == 0 and claim.detail_checks and (false := with_false_detail(case)):
            yield Example("detail_of_sentence", claim, True, 1)
            yield Example(
                "detail_of_sentence", prose_claim(case.question, false.answer, case.passages), False, WRONG_IN_SENTENCE
            )


def of_details() -> Iterator[Example]:
    for case in short_answers(for_fitting=True, per_dataset=70):
        if false := with_false_detail(case):
            for each, weight in ((case, 1), (false, WRONG_IN_PHRASE)):
                if (claim := claim_of(each.question, each.answer, each.passages)).kind == "phrase":
                    yield Example("detail_of_phrase", claim, each is case, weight)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path, nargs="?")
    parser.add_argument("--cache")
    arguments = parser.parse_args()
    examples = [*of_details(), *of_prose(), *(of_short_answers(arguments.run) if arguments.run else ())]
    pairs = [(each.claim.premise, each.claim.hypothesis) for each in examples]
    by_regression = defaultdict(list)
    for example, entailment in zip(examples, entailments(JudgeSpec(), pairs, arguments.cache)[0], strict=True):
        if features := example.claim.features(entailment).get(example.regression):
            by_regression[example.regression].append((features, example.is_supported, example.weight))
    coefficients = json.loads(COEFFICIENTS.read_bytes())
    for name, rows in sorted(by_regression.items()):
        described, labels, weights = zip(*rows, strict=True)
        coefficients[name] = learn_logistic(described, np.array(labels), np.array(weights))
        print(f"{name}: {len(rows):,} claims")
    COEFFICIENTS.write_text(json.dumps(coefficients, indent=1) + "\n")
