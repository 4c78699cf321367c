"""Regenerates results/reference/calibrated/: the checks of the `calibrated` profile.

    SIGMAVORTEX_DATA=DIR python benchmarks/calibrated_checks.py [CHECK ...]

Each check is one or more `sigmavortex` commands, printed as they run. Their runs go to results/calibrated/.
"""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from mined_distractors import mined
from scipy.stats import binomtest, mannwhitneyu
from timing import data_file

RUNS, REFERENCE = Path("results/calibrated"), Path("results/reference/calibrated")
METRICS = ["recall_at_5", "ndcg_at_10", "context_recall", "context_size"]


def sigmavortex(*arguments: str) -> None:
    print(shlex.join(["sigmavortex", *arguments]), flush=True)
    subprocess.run([sys.executable, "-m", "sigmavortex", *arguments], check=True)


def run(name: str, job: str, *overrides: str) -> Path:
    shutil.rmtree(RUNS / name, ignore_errors=True)
    sigmavortex("run", f"jobs/calibrated/{job}.yaml", *overrides, "--in-process", "--out", str(RUNS / name))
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


def wide() -> pd.DataFrame:
    if not (distractors := RUNS / "wikipedia.parquet").exists():
        RUNS.mkdir(parents=True, exist_ok=True)
        mined(data_file("").parent, "dev", at_random=100_000).to_parquet(distractors)
    return retrieval(run("wide", "wide"))


CHECKS: dict[str, Callable[[], pd.DataFrame]] = {
    "dev": lambda: with_gate(run("dev", "dev")),
    "outside": lambda: with_gate(run("outside", "outside")),
    "people": lambda: with_gate(run("people", "people")),
    "ablation": lambda: retrieval(
        run("ablation", "retrieval", "systems=[calibrated]", "ablation=leave_one_out", "fv=false")
    ),
    "published": lambda: retrieval(run("published", "published")),
    "wide": wide,
    "untitled": lambda: retrieval(run("untitled", "retrieval", "titles=false", "datasets=[hotpotqa,musique]")),
    "e5": lambda: retrieval(run("e5", "retrieval", "encoder=intfloat/e5-small-v2", "datasets=[musique]")),
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(CHECKS):
        sys.exit(f"No check is called {min(unknown)}. There are: {', '.join(CHECKS)}.")
    REFERENCE.mkdir(parents=True, exist_ok=True)
    for check in sys.argv[1:] or CHECKS:
        CHECKS[check]().round(6).to_csv(REFERENCE / f"{check}.csv", index=False)
