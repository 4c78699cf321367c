"""A run's main figures, in 80 columns."""

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sigmavortex.results.metrics import metric
from sigmavortex.results.run_folder import RunFolder
from sigmavortex.results.schemas import VARIANTS
from sigmavortex.results.statistics import POOLED
from sigmavortex.results.summary import read_summary
from sigmavortex.terminal import plain

_HEADINGS = {
    "em": "EM",
    "f1": "F1",
    "recall_at_5": "Recall\n@5",
    "context_recall": "Context\nrecall",
    "answer_in_context": "Answer in\ncontext",
    "context_size": "Context\nsize",
    "abstained": "Abst.",
}
_MOST_ROWS = 24
_MOST_ROWS_OF_ALL_DATASETS = 64


def print_summary(run: RunFolder, console: Console) -> None:
    """Scores, abstention on unanswerable questions, model calls saved, and the run's notes and warnings."""
    summary = read_summary(run)
    datasets = summary["dataset"].unique().tolist()
    remarks = ["Scores are percentages; ± is half the width of the 95% interval."] if datasets else []
    if POOLED in datasets and len(datasets) * min(len(run.configs), _MOST_ROWS) > _MOST_ROWS_OF_ALL_DATASETS:
        datasets = [POOLED]
        remarks.append("The report has each data set.")
    labels = _shown_labels(run, summary[summary["dataset"].isin(datasets[-1:])])
    if len(labels) < len(run.configs):
        remarks.append(f"Showing the baselines and the best: {len(labels)} of {len(run.configs):,} configurations.")
    shown = summary[summary["config_id"].isin(labels.index)]
    original = shown[shown["dataset"].isin(datasets) & (shown["variant"] == "original")]
    for dataset, rows in original.groupby("dataset", sort=False):
        console.print(_scores(dataset, rows, labels))
    if (shown["variant"] != "original").any():
        console.print(_abstention(shown, labels))
    for remark in [*remarks, *_calls(run), *run.info.get("notes", [])]:
        console.print(Text(plain(remark), style="dim"))
    for warning in run.warnings:
        console.print(Text(warning, style="bold red"))


def _shown_labels(run: RunFolder, rows: pd.DataFrame) -> pd.Series:
    configs = run.configs
    if len(configs) <= _MOST_ROWS:
        return configs["label"]
    rows = rows[rows["variant"] == "original"]
    lead = next((name for name in _HEADINGS if (rows["metric"] == name).any()), None)
    best_first = rows[rows["metric"] == lead].sort_values("value", ascending=False, kind="stable")["config_id"]
    best_of_systems = best_first.groupby(best_first.map(configs["system"]), sort=False).head(1)
    chosen = pd.concat([best_of_systems, configs["baseline_id"].dropna().head(1), best_first]).unique()[:_MOST_ROWS]
    return configs.loc[configs.index.isin(chosen), "label"]


def _table(title: str, headings: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, padding=(0, 0, 0, 1))
    table.add_column(Text(plain(title)), overflow="fold")
    for heading in headings:
        table.add_column(Text(heading), justify="right", no_wrap=True)
    return table


def _scores(dataset: str, rows: pd.DataFrame, labels: pd.Series) -> Table:
    present = set(rows["metric"])
    unwanted = {"answer_in_context"} if "context_recall" in present else set()
    names = [name for name in _HEADINGS if name in present - unwanted]
    table = _table(dataset, ["n", *(_HEADINGS[name] for name in names)])
    for config_id, own in rows.groupby("config_id", sort=False):
        cells = {}
        for row in own[own["metric"].isin(names)].itertuples():
            show = metric(row.metric).show
            with_interval = row.metric in names[:2] and pd.notna(row.ci_low)
            cells[row.metric] = show(row.value) + (f" ±{show((row.ci_high - row.ci_low) / 2)}" if with_interval else "")
        table.add_row(Text(plain(labels[config_id])), f"{own['n'].max():,}", *(cells.get(name, "–") for name in names))
    return table


def _abstention(rows: pd.DataFrame, labels: pd.Series) -> Table:
    # The last data set that has a variant is `pooled`, or else the only one.
    rows = rows[rows["metric"] == "abstained"].drop_duplicates(["config_id", "variant"], keep="last")
    variants = [variant for variant in VARIANTS if (rows["variant"] == variant).any()]
    table = _table("Abstained, all data", variants)
    shares = rows.pivot(index="config_id", columns="variant", values="value").reindex(labels.index)[variants]
    for config_id, own in shares.iterrows():
        table.add_row(Text(plain(labels[config_id])), *map(metric("abstained").show, own))
    return table


def _calls(run: RunFolder) -> list[str]:
    counts = [(model, calls["asked"], calls["computed"]) for model, calls in run.info.get("calls", {}).items()]
    return [f"{model}: {done:,} of {asked:,} calls computed, {asked - done:,} saved." for model, asked, done in counts]
