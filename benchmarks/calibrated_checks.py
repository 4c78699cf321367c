"""Regenerates results/reference/calibrated/: the figures of docs/calibrated.md.

    SIGMAVORTEX_DATA=DIR python benchmarks/calibrated_checks.py [CHECK ...]

Each check is one or more `sigmavortex` commands, printed as they run. Their runs go to results/calibrated/.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit
from scipy.stats import binomtest, mannwhitneyu
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict

from sigmavortex.datasets.scorers import score_answer

RUNS, REFERENCE = Path("results/calibrated"), Path("results/reference/calibrated")
FILES = {"hotpotqa": "hotpotqa.json", "2wiki": "2wiki.json", "musique": "musique.jsonl", "nq": "nq.jsonl"}
METRICS = ["recall_at_5", "context_recall", "context_size"]


def sigmavortex(*arguments: str) -> None:
    print(shlex.join(["sigmavortex", *arguments]), flush=True)
    subprocess.run([Path(sys.executable).with_name("sigmavortex"), *arguments, "--in-process"], check=True)


def run(name: str, job: str, *overrides: str) -> Path:
    shutil.rmtree(RUNS / name, ignore_errors=True)
    sigmavortex("run", f"jobs/calibrated/{job}.yaml", *overrides, "--out", str(RUNS / name))
    return RUNS / name


def labelled(folder: Path, table: str) -> pd.DataFrame:
    return pd.read_parquet(folder / table).merge(pd.read_parquet(folder / "configs")[["config_id", "label"]])


def retrieval(folder: Path) -> pd.DataFrame:
    rows = labelled(folder, "summary").query("variant == 'original' and dataset != 'pooled'")
    return rows[rows["metric"].isin(METRICS)][["dataset", "label", "metric", "value", "ci_low", "ci_high", "n"]]


def gate(folder: Path) -> pd.DataFrame:
    """The share of each variant at or over 1, 2 and 3σ with its exact interval, and σ's AUROC against the originals."""
    rows = labelled(folder, "queries").query("system == 'calibrated'")
    found = []
    for (dataset, label), own in rows.groupby(["dataset", "label"], sort=False):
        sigmas = {variant: each["sigma"].to_numpy() for variant, each in own.groupby("variant")}
        for variant, values in sigmas.items():
            about = {"dataset": dataset, "label": label, "n": len(values)}
            for n in (1, 2, 3):
                test = binomtest(int((values >= n).sum()), len(values))
                low, high = test.proportion_ci()
                found.append(
                    about | {"metric": f"{variant}_over_{n}", "value": test.statistic, "ci_low": low, "ci_high": high}
                )
            if variant != "original":
                wins = mannwhitneyu(sigmas["original"], values).statistic
                found.append(
                    about | {"metric": f"{variant}_auroc", "value": wins / len(values) / len(sigmas["original"])}
                )
    return pd.DataFrame(found)


def with_gate(folder: Path) -> pd.DataFrame:
    return pd.concat([retrieval(folder), gate(folder)])


def left_out() -> pd.DataFrame:
    tables = []
    for name in FILES:
        others, weights = ",".join(each for each in FILES if each != name), RUNS / f"without_{name}.json"
        smaller = "tve.enabled=true", "vrc.enabled=true", "limit=300", "variants=[]"
        sigmavortex("fit", "fit", f"datasets=[{others}]", *smaller, "reader=null", "--out", str(weights))
        overrides = f"datasets=[{name}]", "systems=[calibrated]", f"calibrated.weights={weights}"
        tables.append(retrieval(run(f"without_{name}", "retrieval", *overrides)))
    return pd.concat(tables)


def style() -> pd.DataFrame:
    """The largest change in σ, and the share of changed contexts, when questions swap style. First 100 of each."""
    entries = []
    for name, file in FILES.items():
        text = (Path(os.environ["SIGMAVORTEX_DATA"]) / "dev" / file).read_text()
        records = (
            json.loads(text) if file.endswith(".json") else [json.loads(line) for line in text.split("\n") if line]
        )
        for record in records:
            question = record["question"]
            record["question"] = f"{question.title()}?" if name == "nq" else question.lower().rstrip("? ")
        path = RUNS / f"restyled_{name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(records))
        entries.append({"name": name, "path": str(path)})
    shared = "limit=100", "systems=[calibrated]", "sigma=true", "sigma.n=null"
    folders = (
        run("as_written", "retrieval", *shared),
        run("restyled", "retrieval", f"datasets={json.dumps(entries)}", *shared),
    )
    before, after = (pd.read_parquet(folder / "queries") for folder in folders)
    changes = before[["dataset"]].assign(
        restyled=before["question"] != after["question"],
        sigma_change=np.abs(before["sigma"] - after["sigma"]),
        context_changed=before["context_ids"].map(tuple) != after["context_ids"].map(tuple),
    )
    how = {"restyled": "sum", "sigma_change": "max", "context_changed": "mean"}
    return changes.groupby("dataset", sort=False).agg(how).reset_index()


def confidence() -> pd.DataFrame:
    """AUROC for F1 ≥ 0.5 of each signal, alone and fused with `confidence`; five folds, mean over the data sets."""
    rows = pd.read_parquet(run("confidence", "confidence") / "queries").set_index(["system", "dataset", "query_id"])
    ours = rows.loc["calibrated"]
    answers = zip(ours["answer"], rows.loc["naive"].loc[ours.index, "answer"], strict=True)
    signals = pd.DataFrame({"confidence": logit(ours["confidence"]), "nli": logit(ours["nli"].clip(1e-5, 1 - 1e-5))})
    signals["agreement"] = [score_answer("squad", one, [other])[1] for one, other in answers]
    right, found = ours["f1"] >= 0.5, []
    for names in (["confidence"], ["nli"], ["agreement"], ["confidence", "nli"], ["confidence", "agreement"]):
        folds = KFold(5, shuffle=True, random_state=0)
        scores = cross_val_predict(LogisticRegression(), signals[names], right, cv=folds, method="decision_function")
        scored = pd.DataFrame({"right": right, "score": signals[names[0]] if len(names) == 1 else scores})
        areas = [roc_auc_score(own["right"], own["score"]) for _, own in scored.groupby("dataset")]
        found.append({"signals": " + ".join(names), "auroc": np.mean(areas), "n": len(right)})
    return pd.DataFrame(found)


CHECKS: dict[str, Callable[[], pd.DataFrame]] = {
    "dev": lambda: with_gate(run("dev", "dev")),
    "doubled": lambda: with_gate(run("doubled", "doubled")),
    "merged": lambda: retrieval(run("merged", "merged")),
    "untitled": lambda: retrieval(run("untitled", "retrieval", "titles=false")),
    "e5": lambda: retrieval(run("e5", "retrieval", "encoder=intfloat/e5-small-v2")),
    "ablation": lambda: retrieval(
        run("ablation", "retrieval", "systems=[calibrated]", "ablation=leave_one_out", "fv=false")
    ),
    "left_out": left_out,
    "style": style,
    "confidence": confidence,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(CHECKS):
        sys.exit(f"No check is called {min(unknown)}. There are: {', '.join(CHECKS)}.")
    REFERENCE.mkdir(parents=True, exist_ok=True)
    for check in sys.argv[1:] or CHECKS:
        CHECKS[check]().round(6).to_csv(REFERENCE / f"{check}.csv", index=False)
