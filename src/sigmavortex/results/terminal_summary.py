"""A run's main figures, in 80 columns."""

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sigmavortex.results.grid import Grid
from sigmavortex.results.statistics import ALL_DATASETS, POOLED
from sigmavortex.results.stored import columns
from sigmavortex.results.stored.column_type import Column
from sigmavortex.results.stored.configurations import Configurations
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.results.stored.schemas import VARIANTS
from sigmavortex.results.summary import summarize
from sigmavortex.terminal import plain

# The first of these that a run has ranks its configurations, and the first two are shown with their intervals.
_LEADING_METRICS = ("em", "f1", "recall_at_5", "context_recall", "answer_in_context")
_MOST_ROWS = 24
_MOST_ROWS_OF_ALL_DATASETS = 64


def print_summary(run: RunFolder, console: Console) -> None:
    """Scores, abstention on unanswerable questions, model calls saved, and the run's notes and warnings."""
    grid, configurations = Grid(run), Configurations(run)
    configs = configurations.averaged
    metrics = [run.metrics[name] for name in columns.of_terminal(_LEADING_METRICS) if name not in run.user_metrics]
    seeds = {config_id: configurations.seeds_of(config_id) for config_id in configs.index}
    summary = summarize(grid, [metric.name for metric in metrics], seeds)
    datasets = summary["dataset"].unique().tolist()
    remarks = ["Scores are percentages; ± is the longer side of the 95% interval."] if datasets else []
    if len(configs) < len(run.configs):
        remarks.append("A system with several seeds shows its mean over them.")
    if grid.errors["any"].any():
        remarks.append("A score that an error took away counts as 0.")
    if POOLED in datasets and len(datasets) * min(len(configs), _MOST_ROWS) > _MOST_ROWS_OF_ALL_DATASETS:
        datasets = [POOLED]
        remarks.append("The report has each data set.")
    labels = _shown_labels(configs, summary[summary["dataset"].isin(datasets[-1:])], metrics)
    if len(labels) < len(configs):
        remarks.append(f"Showing the baselines and the best: {len(labels)} of {len(configs):,} configurations.")
    shown = summary[summary["config_id"].isin(labels.index)]
    original = shown[shown["dataset"].isin(datasets) & (shown["variant"] == "original")]
    for dataset, rows in original.groupby("dataset", sort=False):
        console.print(_scores(dataset, rows, labels, metrics))
    if (shown["variant"] != "original").any():
        console.print(_abstention(shown, labels, run.metrics["abstained"]))
    for remark in [*remarks, *_calls_saved(run), *run.record.notes]:
        console.print(Text(plain(remark), style="dim"))
    for warning in run.warnings:
        console.print(Text(warning, style="bold red"))


def _shown_labels(configs: pd.DataFrame, rows: pd.DataFrame, metrics: list[Column]) -> pd.Series:
    """Of too many configurations: each system's best, the baseline, and then the best of the others."""
    if len(configs) <= _MOST_ROWS:
        return configs["label"]
    rows = rows[rows["variant"] == "original"]
    lead = next((metric for metric in metrics if (rows["metric"] == metric.name).any()), metrics[0])
    scores = rows[rows["metric"] == lead.name]
    best_first = scores.sort_values("value", ascending=lead.higher_is_better is False, kind="stable")["config_id"]
    best_of_systems = best_first.groupby(best_first.map(configs["system"]), sort=False).head(1)
    chosen = pd.concat([best_of_systems, configs["baseline_id"].dropna().head(1), best_first]).unique()[:_MOST_ROWS]
    return configs.loc[configs.index.isin(chosen), "label"]


def _empty_table(title: str, headings: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, padding=(0, 0, 0, 1))
    table.add_column(Text(plain(title)), overflow="fold")
    for heading in headings:
        table.add_column(Text(heading), justify="right", no_wrap=True)
    return table


def _scores(dataset: str, rows: pd.DataFrame, labels: pd.Series, metrics: list[Column]) -> Table:
    present = set(rows["metric"])
    if "context_recall" in present:
        present.discard("answer_in_context")  # it only stands in for recall where there are no gold passages
    metrics = [metric for metric in metrics if metric.name in present]
    table = _empty_table(
        "mean of the sets" if dataset == POOLED else dataset, ["n", *(metric.terminal_title for metric in metrics)]
    )
    for config_id, config_rows in rows.groupby("config_id", sort=False):
        estimates = config_rows.set_index("metric").reindex([metric.name for metric in metrics])
        cells, questions = [], config_rows["n"].max()
        for place, (metric, estimate) in enumerate(zip(metrics, estimates.itertuples(), strict=True)):
            cell = metric.format(estimate.value)
            if place < 2 and pd.notna(estimate.ci_low):
                cell += f" ±{metric.format(max(estimate.ci_high - estimate.value, estimate.value - estimate.ci_low))}"
            cells.append(f"{cell}\nn={estimate.n:,.0f}" if estimate.n < questions else cell)
        table.add_row(Text(plain(labels[config_id])), f"{questions:,}", *cells)
    return table


def _abstention(rows: pd.DataFrame, labels: pd.Series, abstained: Column) -> Table:
    # The last data set that has a variant is `pooled`, or else the only one.
    rows = rows[rows["metric"] == abstained.name].drop_duplicates(["config_id", "variant"], keep="last")
    variants = [variant for variant in VARIANTS if (rows["variant"] == variant).any()]
    table = _empty_table(f"Abstained, {ALL_DATASETS}", variants)
    shares = rows.pivot(index="config_id", columns="variant", values="value").reindex(labels.index)[variants]
    for config_id, by_variant in shares.iterrows():
        table.add_row(Text(plain(labels[config_id])), *map(abstained.format, by_variant))
    return table


def _calls_saved(run: RunFolder) -> list[str]:
    """Release 0.1.0 left the calls of failed rows out of those asked for, so it may have computed more than that."""
    return [
        f"{model}: {calls.computed:,} of {calls.asked:,} calls computed, {calls.asked - calls.computed:,} saved."
        if calls.computed <= calls.asked
        else f"{model}: {calls.computed:,} calls computed."
        for model, calls in run.record.calls.items()
    ]
