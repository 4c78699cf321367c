"""How far EM, `accuracy` and a local grader agree with people: python benchmarks/answer_scores.py [--grader NAME]

The people's verdicts are those of Kamalloo et al. (2023) on 1,490 answers to 301 questions of NQ-open.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import data_file, run_job


def judged_answers() -> pd.DataFrame:
    data = data_file("nq.jsonl").parents[1]
    judged = pd.read_csv(data / "other/nq301_human.tsv", sep="\t", dtype=str, keep_default_na=False)
    gold = pd.read_json(data / "predictions/NQ_DPR.jsonl", lines=True).set_index("question")["answer"]
    columns = {
        "id": judged.index.astype(str),
        "question": judged["Question"],
        "golden_answers": gold[judged["Question"]].to_numpy(),
        "prediction": judged["Model answer"],
        "is_acceptable": judged["Acceptable?"] == "Yes",
    }
    return pd.DataFrame(columns)


def kappa(first: np.ndarray, second: np.ndarray) -> float:
    by_chance = first.mean() * second.mean() + (1 - first.mean()) * (1 - second.mean())
    return ((first == second).mean() - by_chance) / (1 - by_chance)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--grader", default="google/flan-t5-base")
    grader, answers = parser.parse_args().grader, judged_answers()
    with tempfile.TemporaryDirectory() as scratch:
        answers.to_json(file := Path(scratch, "answers.jsonl"), orient="records", lines=True)
        job = {"datasets": [{"name": "nq", "path": file}], "systems": [{"name": "judged", "from": file}]}
        run_job(job | {"grader": grader, "report": False}, Path(scratch, "run"), Path(scratch, "cache"))
        rows = pd.read_parquet(Path(scratch, "run", "queries")).set_index("query_id").loc[answers["id"]]
    people = answers["is_acceptable"].to_numpy()
    undecided = rows["judged_correct"].isna().sum()
    print(f"People accept {people.mean():.1%} of {len(people):,} answers. The grader gave no verdict on {undecided}.")
    print("| Score | Accepts | Agrees | Cohen's κ | Accepts of the right | Accepts of the wrong |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in ("em", "accuracy", "judged_correct"):
        accepts = (rows[name] == 1).to_numpy()
        shares = [accepts.mean(), (accepts == people).mean(), accepts[people].mean(), accepts[~people].mean()]
        cells = [f"{share:.1%}" for share in shares]
        print(f"| `{name}` | {' | '.join([*cells[:2], f'{kappa(accepts, people):.2f}', *cells[2:]])} |")
