"""How well the judge tells supported answers from others, beside the NLI model as `paper`'s FV uses it.

    python benchmarks/support_checks.py RUN [--cache DIR]

RUN is a run with a reader that has `naive` among its systems. The cases are those of support_cases.py, and the claims
of WiCE that people labelled supported, against the rest.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from support_cases import Case, entailments, gold_cases, reader_cases
from timing import data_file

from sigmavortex.fitting.checking import auroc
from sigmavortex.records import Passage
from sigmavortex.settings.models import JudgeSpec, NliSpec
from sigmavortex.stages.reading import joined
from sigmavortex.stages.support.claims import claims_in
from sigmavortex.stages.support.measuring import Judged, joint_support

CONTRASTS = (("gold", "other"), ("gold", "removed"), ("right", "wrong"), ("wice_supported", "wice_other"))


def wice_cases() -> list[Case]:
    lines = (data_file("").with_name("other") / "wice.jsonl").read_text().split("\n")
    return [
        Case(
            "wice",
            "wice_supported" if record["label"] == "supported" else "wice_other",
            "",
            record["claim"],
            [Passage.of("", "\n\n".join(record["evidence"]))],
        )
        for record in map(json.loads, filter(None, lines))
    ]


def by_judge(cases: list[Case], cache: str | None) -> tuple[list[float], list[float]]:
    """Each case's score, and its model's processor seconds."""
    by_case = [claims_in(case.question, case.answer, tuple(case.passages)) for case in cases]
    pairs = [(claim.premise, claim.hypothesis) for claims in by_case for _, claim in claims]
    outputs = iter(zip(*entailments(JudgeSpec(), pairs, cache), strict=True))
    scores, seconds = [], []
    for claims in by_case:
        own = [next(outputs) for _ in claims]
        scores.append(joint_support([Judged(*claim, value) for claim, (value, _) in zip(claims, own, strict=True)]))
        seconds.append(sum(cost for _, cost in own))
    return scores, seconds


def as_published(cases: list[Case], cache: str | None) -> tuple[list[float], list[float]]:
    pairs = [(joined(case.passages), f"{case.question} {case.answer}".strip()) for case in cases]
    return entailments(NliSpec(), pairs, cache)


def figures(kinds: np.ndarray, scores: np.ndarray, seconds: np.ndarray) -> dict[str, float | None]:
    return {
        **{f"mean_{kind}": scores[kinds == kind].mean() for kind in ("gold", "other", "removed", "right", "wrong")},
        **{
            f"auroc_{good}_against_{bad}": auroc(scores[kinds == good], scores[kinds == bad]) for good, bad in CONTRASTS
        },
        "seconds_for_a_readers_answer": seconds[np.isin(kinds, ["right", "wrong"])].mean(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("--cache")
    arguments = parser.parse_args()
    cases = [*gold_cases(arguments.run, 50), *reader_cases(arguments.run), *wice_cases()]
    kinds, table = np.array([case.kind for case in cases]), {}
    for name, measure in (("judge", by_judge), ("published", as_published)):
        table[name] = figures(kinds, *map(np.array, measure(cases, arguments.cache)))
        table[name] |= {f"cases_{kind}": count for kind, count in pd.Series(kinds).value_counts().items()}
    print(pd.DataFrame(table).round(3).rename_axis("figure").to_csv(), end="")
