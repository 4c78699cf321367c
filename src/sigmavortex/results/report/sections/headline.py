"""The headline: the user's system, or else `paper` and `calibrated`, beside the baseline and the best other system."""

from collections.abc import Iterator

import pandas as pd

from sigmavortex.results.report.analysis import Cells, RunAnalysis, untested
from sigmavortex.results.report.table import DATASET_HEADING, Table


def tables(analysis: RunAnalysis) -> Iterator[Table]:
    systems, lineup = analysis.systems, analysis.lineup
    # Each is a list of one configuration's id, or of none.
    naive, paper, calibrated = (
        systems.index[systems["system"] == name].tolist()[:1] for name in ("naive", "paper", "calibrated")
    )
    baseline = lineup.baseline if lineup.ours or analysis.options.baseline else next(iter(naive), None)
    if not (baseline and analysis.lead_metrics and len(systems) > 1):
        return
    subjects, subject = ([lineup.ours], [lineup.ours]) if lineup.ours else (paper + calibrated, calibrated)
    lead, metrics = analysis.lead_metrics[0], _metrics(analysis)
    rival = _best_other_system(analysis, lead, subjects if lineup.ours else [baseline, *subjects])
    configs = systems.loc[list(dict.fromkeys([baseline, *rival, *subjects]))]
    columns: dict[str, Cells] = {}
    for name in metrics:
        columns |= analysis.score_columns([name], untested(configs))
        columns |= analysis.difference_columns([name], configs.assign(baseline_id=baseline))
    # A gate that is on lowers EM and F1, which the reader of this table must see.
    abstained = analysis.scores("abstained", untested(configs))
    if any(cell.value for cell in abstained.values()):
        columns[analysis.metric("abstained").heading] = abstained
    caption = f"Δ is the paired difference from {systems['shown'][baseline]}."
    if rival:
        title, rival_name = analysis.metric(lead).summary_title, systems.loc[rival[0], "shown"]
        caption += f" The best other system in this run by {title}, oracle aside, is {rival_name}."
    yield _stacked(analysis, "headline", "Headline", caption, configs, columns)
    if rival and subject:
        configs = systems.loc[subject].assign(baseline_id=rival[0])
        columns = analysis.difference_columns(metrics, configs)
        caption = f"Paired differences from {rival_name}."
        yield _stacked(analysis, "headline_margin", "Margin over the best other system", caption, configs, columns)


def _metrics(analysis: RunAnalysis) -> list[str]:
    leads = analysis.lead_metrics
    if leads[0] == "em":
        return [*leads[:-1], "f1", leads[-1]]
    return [*leads, "context_recall"]


def _best_other_system(analysis: RunAnalysis, name: str, others_than: list[str]) -> list[str]:
    """The id of the one that scores best over the whole run, or none. It must have been scored on every data set."""
    systems = analysis.systems.drop(others_than)
    if not analysis.lineup.ours:
        systems = systems.loc[[key for key in systems.index if not analysis.profiles[key].is_headline_subject]]
    cells = analysis.scores(name, systems[~analysis.is_ceiling(systems)])
    datasets = {dataset for dataset, _ in analysis.scores(name, analysis.systems)}
    cells = {key: cell for key, cell in cells.items() if all((dataset, key[1]) in cells for dataset in datasets)}
    scores = {config_id: cell.value for (dataset, config_id), cell in cells.items() if dataset == analysis.overall}
    highest_first = analysis.metric(name).higher_is_better is not False
    return sorted(scores, key=lambda config_id: scores[config_id], reverse=highest_first)[:1]


def _stacked(
    analysis: RunAnalysis, name: str, title: str, caption: str, configs: pd.DataFrame, columns: dict[str, Cells]
) -> Table:
    """One table with a block of rows per data set."""
    datasets = dict.fromkeys([*analysis.datasets, analysis.overall])
    keys = [(dataset, config_id) for dataset in datasets for config_id in configs.index]
    labels = {
        DATASET_HEADING: [dataset for dataset, _ in keys],
        "System": [configs.loc[config_id, "shown"] for _, config_id in keys],
    }
    stacked = {heading: [cells.get(key) for key in keys] for heading, cells in columns.items()}
    return Table(name, title, caption, labels, stacked, n_by_row=True)
