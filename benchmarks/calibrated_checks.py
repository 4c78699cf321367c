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
import yaml
from scipy.stats import binomtest, mannwhitneyu

RUNS, REFERENCE = Path("results/calibrated"), Path("results/reference/calibrated")
METRICS = ["recall_at_5", "context_recall", "context_size"]


def sigmavortex(*arguments: str) -> None:
    print(shlex.join(["sigmavortex", *arguments]), flush=True)
    subprocess.run([sys.executable, "-m", "sigmavortex", *arguments], check=True)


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


def outside() -> pd.DataFrame:
    """PubMedQA is measured with weights that were fitted without it. No weights have seen XQuAD."""
    weights = RUNS / "without_pubmedqa.json"
    if not weights.exists():
        subprocess.run([sys.executable, Path(__file__).with_name("fitting_data.py")], check=True)
        names = [entry["name"] for entry in yaml.safe_load(Path("jobs/fit.yaml").read_text())["datasets"]]
        others = f"datasets=[{','.join(name for name in names if name != 'pubmedqa')}]"
        sigmavortex("fit", "fit", others, "tve.enabled=true", "vrc.enabled=true", "reader=null", "--out", str(weights))
    medical = run("pubmedqa", "outside", "datasets=[pubmedqa]", f"calibrated.weights={weights}")
    languages = run("xquad", "outside", "datasets=[xquad_en,xquad_ru,xquad_zh]")
    return pd.concat([with_gate(medical), with_gate(languages)])


CHECKS: dict[str, Callable[[], pd.DataFrame]] = {
    "dev": lambda: with_gate(run("dev", "dev")),
    "outside": outside,
    "ablation": lambda: retrieval(
        run("ablation", "retrieval", "systems=[calibrated]", "ablation=leave_one_out", "fv=false")
    ),
    "published": lambda: retrieval(run("published", "published", "datasets=[hipporag_2wiki]")),
    "merged": lambda: retrieval(run("merged", "merged")),
    "untitled": lambda: retrieval(run("untitled", "retrieval", "titles=false", "datasets=[hotpotqa,musique]")),
    "e5": lambda: retrieval(run("e5", "retrieval", "encoder=intfloat/e5-small-v2", "datasets=[musique]")),
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(CHECKS):
        sys.exit(f"No check is called {min(unknown)}. There are: {', '.join(CHECKS)}.")
    REFERENCE.mkdir(parents=True, exist_ok=True)
    for check in sys.argv[1:] or CHECKS:
        CHECKS[check]().round(6).to_csv(REFERENCE / f"{check}.csv", index=False)
