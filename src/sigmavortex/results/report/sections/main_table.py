"""The table for a paper: systems by data sets and metrics."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import stdev

import numpy as np
import pandas as pd

from sigmavortex.results.report.analysis import Cells, RunAnalysis, cells_of, untested
from sigmavortex.results.report.table import INCOMPLETE, Cell, Table
from sigmavortex.results.statistics import POOLED, Stratum
from sigmavortex.results.stored.column_type import PERCENT


def tables(analysis: RunAnalysis, strata: Sequence[Stratum] = (), remark: str = "") -> Iterator[Table]:
    """`strata` are the questions that it covers, by default all. `remark` opens the caption."""
    rows, strata = _rows(analysis), strata or analysis.strata
    is_ceiling = analysis.is_ceiling(rows)
    by_metric = {name: _scores(analysis, name, rows, strata) for name in _metrics(analysis) if analysis.has(name)}
    sentences = [remark, *_missing_sentences(analysis, list(by_metric), rows, strata)]
    # Refusals lower the scores, so their share stands beside the last ones.
    abstained = {
        key: cell
        for key, cell in analysis.scores("abstained", untested(rows), strata).items()
        if key[0] == analysis.overall
    }
    refusing = [
        f"{rows['short'][key]} on {cell.metric.format(cell.value)}%"
        for (_, key), cell in abstained.items()
        if cell.value
    ]
    if refusing and not analysis.options.metrics:
        by_metric["abstained"] = abstained
    elif refusing and "abstained" not in by_metric:
        sentences.append(f"Some systems abstained: {', '.join(refusing)} of the questions.")
    columns, spans = {}, {}
    for dataset in dict.fromkeys([*analysis.datasets, analysis.overall]):
        for name, cells in by_metric.items():
            title = analysis.metric(name).summary_title
            columns[f"{dataset} {title}"] = _with_best(cells_of(cells, dataset, rows.index), is_ceiling.tolist())
            spans[f"{dataset} {title}"] = dataset, analysis.options.names.get(name, title)
    labels = {"System": rows["short"].tolist()}
    table = Table("main", "Main results", "", labels, columns, spans=spans, groups=rows["group"].tolist())
    table.caption = " ".join([*sentences, _legend(analysis, table, rows)]).strip()
    yield table


def _metrics(analysis: RunAnalysis) -> list[str]:
    if analysis.options.metrics:
        return list(analysis.options.metrics)
    answers = [name for name in ("em", "f1", "judged_correct") if analysis.has(name)]
    retrieval = [name for name in analysis.lead_metrics if name != "em"]
    if not answers:
        return [*retrieval, "context_recall"]
    # A system that has only rankings would otherwise have no cell.
    lacks_answers = np.isnan(analysis.values(answers[0], analysis.systems.index)).all(axis=0)
    return answers + retrieval if lacks_answers.any() else answers


def _rows(analysis: RunAnalysis) -> pd.DataFrame:
    """The systems outside any group, then the groups, then the user's own system unless it is in one."""
    lineup, systems = analysis.lineup, analysis.systems
    groups: dict[str, str | None] = dict.fromkeys(systems.index.difference([*lineup.group_of, lineup.ours], sort=False))
    groups |= lineup.group_of
    if lineup.ours:
        groups.setdefault(lineup.ours, "")
    return systems.loc[list(groups)].assign(
        group=pd.Series(groups, dtype=object), baseline_id=lineup.ours or lineup.baseline
    )


def _scores(analysis: RunAnalysis, name: str, rows: pd.DataFrame, strata: Sequence[Stratum]) -> Cells:
    cells, missing = analysis.scores(name, rows, strata), _is_missing(analysis, name, rows)
    counts = {stratum.name: missing[stratum.rows].sum(axis=0) for stratum in strata}
    counts[POOLED] = sum(counts.values())
    for column, config_id in enumerate(rows.index):
        seeds = analysis.seeds_of(config_id)
        by_seed = analysis.scores(name, untested(analysis.lineup.all.loc[seeds]), strata) if len(seeds) > 1 else {}
        for dataset, count in counts.items():
            if cell := cells.get((dataset, config_id)):
                values = [each.value for each in cells_of(by_seed, dataset, seeds) if each]
                deviation = stdev(values) if len(values) > 1 else np.nan
                cells[dataset, config_id] = replace(cell, deviation=deviation, missing=int(count[column]) or None)
    return cells


def _is_missing(analysis: RunAnalysis, name: str, rows: pd.DataFrame) -> np.ndarray:
    """As [questions, rows]: where an error took a value away, or a system lacks one that another system has."""
    measured = analysis.measured(name, rows.index)
    is_null = np.isnan(measured.values)
    return (measured.unknown > 0) | (is_null & ~is_null.all(axis=1, keepdims=True) & ~is_null.all(axis=0))


def _missing_sentences(
    analysis: RunAnalysis, metrics: list[str], rows: pd.DataFrame, strata: Sequence[Stratum]
) -> list[str]:
    questions = np.concatenate([stratum.rows for stratum in strata])
    # By system, count and treatment, the titles of the metrics that are missing.
    titles: dict[tuple[str, int, str], list[str]] = {}
    for name in metrics:
        is_null = np.isnan(analysis.values(name, rows.index)[questions])
        is_missing = _is_missing(analysis, name, rows)[questions]
        for treatment, matrix in (("counted as 0", is_missing & ~is_null), ("left out", is_missing & is_null)):
            for system, count in zip(rows["short"], matrix.sum(axis=0), strict=True):
                if count:
                    titles.setdefault((system, count, treatment), []).append(analysis.metric(name).summary_title)
    gaps = [
        f"{system} lacks {' and '.join(listed)} for {count:,} of {len(questions):,} questions ({treatment})"
        for (system, count, treatment), listed in titles.items()
    ]
    return [f"{INCOMPLETE} marks missing values: {'; '.join(gaps)}."] if gaps else []


def _with_best(cells: list[Cell | None], is_ceiling: list[bool]) -> list[Cell | None]:
    """Values that are printed alike are all the best. A mean that leaves out missing values is never marked."""
    rivals = {row: cell for row, cell in enumerate(cells) if cell and not is_ceiling[row]}
    if len(rivals) < 2 or (metric := next(iter(rivals.values())).metric).higher_is_better is None:
        return cells
    most = max(cell.n or 0 for cell in rivals.values())
    rivals = {row: cell for row, cell in rivals.items() if cell.n == most}
    best = metric.format((max if metric.higher_is_better else min)(cell.value for cell in rivals.values()))
    return [
        replace(rivals[row], is_best=True) if row in rivals and metric.format(rivals[row].value) == best else cell
        for row, cell in enumerate(cells)
    ]


def _legend(analysis: RunAnalysis, table: Table, rows: pd.DataFrame) -> str:
    cells = [cell for column in table.columns.values() for cell in column if cell]
    scales = {cell.metric.scale for cell in cells}
    sentences = [f"{'Scores' if scales == {PERCENT} else 'Shares'} are percentages."] if PERCENT in scales else []
    if len(analysis.datasets) > 1:
        sentences.append("The last columns are the mean of the data sets, each of which counts equally.")
    if any(cell.is_best for cell in cells):
        ceilings = rows["short"][analysis.is_ceiling(rows)].tolist()
        aside = f", leaving aside {' and '.join(ceilings)}, which is given the gold passages" if ceilings else ""
        sentences.append(f"The best value of each column is in bold{aside}.")
    if seed_counts := sorted({len(analysis.seeds_of(config_id)) for config_id in rows.index} - {1}):
        counts = " or ".join(map(str, seed_counts))
        sentences.append(f"A value with ± is the mean and standard deviation over {counts} seeds.")
    if any(not np.isnan(cell.p_value) for cell in cells):
        sentences.append(f"Each other system is tested against {rows['short'][rows['baseline_id'].iloc[0]]}.")
    return " ".join(sentences)
