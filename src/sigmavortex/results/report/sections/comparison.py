"""Several runs side by side. The analysis is that of `JoinedRuns`."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from sigmavortex.results.joined_runs import JoinedRuns, namesakes
from sigmavortex.results.report.analysis import RunAnalysis, cells_of, untested
from sigmavortex.results.report.chart import Chart, as_dots
from sigmavortex.results.report.render.dot_charts import dot_chart
from sigmavortex.results.report.sections import main_table
from sigmavortex.results.report.table import Cell, Table

_METRICS = ("em", "f1", "judged_correct", "recall_at_5", "context_recall")


def compare(analysis: RunAnalysis) -> Iterator[Table | Chart]:
    yield from _main_table(analysis)
    yield from _tables(analysis)
    systems = untested(analysis.systems)
    for name in analysis.lead_metrics:
        dots = as_dots(analysis.scores(name, systems), systems["shown"], systems["system"])
        title = f"{analysis.metric(name).summary_title} across runs"
        caption = "Each run on its own questions, with 95% confidence intervals."
        yield from dot_chart(f"comparison_{name}", title, caption, dots)


def _main_table(analysis: RunAnalysis) -> Iterator[Table]:
    """It covers the questions that the runs share, as means over other questions could not be compared."""
    runs, strata = analysis.run, []
    assert isinstance(runs, JoinedRuns)
    is_shared = runs.shared(analysis.grid.questions)
    remarks = [f"The systems are from the runs {', '.join(runs.runs)}."]
    for stratum in analysis.strata:
        shared, name = stratum.only(is_shared[stratum.rows]), analysis.dataset_names[stratum.name]
        strata += [shared] if len(shared.rows) else []
        if len(shared.rows) < len(stratum.rows):
            remarks.append(
                f"Only the {len(shared.rows):,} of the {len(stratum.rows):,} questions of {name} that they share count."
            )
        records = runs.datasets[stratum.name].values()
        searched = [record for record in records if record.passages and record.corpus_fingerprint]
        if len({(record.corpus_fingerprint, record.gold_match) for record in searched}) > 1:
            remarks.append(f"They searched different corpora for {name}.")
    if strata:
        yield from main_table.tables(analysis, strata, " ".join(remarks))


def _tables(analysis: RunAnalysis) -> Iterator[Table]:
    """Each row is paired with its namesake in the first run or, failing that, with the baseline."""
    partners = namesakes(analysis.configs)
    configs = analysis.lineup.all.loc[list(dict.fromkeys([*analysis.systems.index, *partners, *partners.index]))]
    in_first = analysis.configs["run"].iloc[0] == configs["run"]
    fallback = analysis.lineup.baseline if analysis.options.baseline else analysis.systems.index[0]
    configs = configs.assign(baseline_id=partners.reindex(configs.index).fillna(fallback).mask(in_first))
    configs = pd.concat(rows for _, rows in configs.groupby("run", sort=False))
    shown = analysis.lineup.all["shown"]
    labels = {
        "Run": configs["run"].tolist(),
        "System": configs["shown"].tolist(),
        "Δ from": configs["baseline_id"].map(shown).fillna("–").tolist(),
    }
    columns: dict[str, dict[str, list[Cell | None]]] = defaultdict(dict)
    for name in dict.fromkeys([*_METRICS, *analysis.options.metrics]):
        by_heading = analysis.score_columns([name], untested(configs)) | analysis.difference_columns([name], configs)
        for dataset in analysis.datasets:
            columns[dataset] |= {
                heading: cells_of(cells, dataset, configs.index) for heading, cells in by_heading.items()
            }
    caption = "Δ is the paired difference from the row named, on the questions that both runs have."
    for dataset in analysis.datasets:
        title = f"Runs compared, {analysis.dataset_names[dataset]}"
        yield Table(f"comparison_{dataset}", title, caption, labels, columns[dataset], n_by_row=True)
