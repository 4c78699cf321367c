"""The table for a paper: systems by data sets and metrics."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import stdev

import numpy as np
import pandas as pd

from sigmavortex.results.column_type import PERCENT
from sigmavortex.results.report.analysis import Analysis, Cells, cells_of, untested
from sigmavortex.results.report.table import Cell, Table


def tables(analysis: Analysis) -> Iterator[Table]:
    rows = _rows(analysis)
    is_ceiling = analysis.is_ceiling(rows)
    by_metric = {name: _scores(analysis, name, rows) for name in _metrics(analysis)}
    columns, spans = {}, {}
    for dataset in dict.fromkeys([*analysis.datasets, analysis.overall]):
        for name, cells in by_metric.items():
            title = analysis.metric(name).summary_title
            columns[f"{dataset} {title}"] = _with_best(cells_of(cells, dataset, rows.index), is_ceiling.tolist())
            spans[f"{dataset} {title}"] = dataset, analysis.options.names.get(name, title)
    labels = {"System": rows["short"].tolist()}
    table = Table("main", "Main results", "", labels, columns, spans=spans, groups=rows["group"].tolist())
    table.caption = _caption(analysis, table, rows)
    yield table


def _metrics(analysis: Analysis) -> list[str]:
    if analysis.options.metrics:
        return list(analysis.options.metrics)
    answers = [name for name in ("em", "f1", "judged_correct") if analysis.has(name)]
    retrieval = [name for name in analysis.lead_metrics if name != "em"]
    if not answers:
        return [*retrieval, "context_recall"]
    # A system that has only rankings would otherwise have no cell.
    lacks_answers = np.isnan(analysis.values(answers[0], analysis.systems.index)).all(axis=0)
    return answers + retrieval if lacks_answers.any() else answers


def _rows(analysis: Analysis) -> pd.DataFrame:
    """The systems outside any group, then the groups, then the user's own system unless it is in one."""
    lineup, systems = analysis.lineup, analysis.systems
    groups: dict[str, str | None] = dict.fromkeys(systems.index.difference([*lineup.group_of, lineup.ours], sort=False))
    groups |= lineup.group_of
    if lineup.ours:
        groups.setdefault(lineup.ours, "")
    return systems.loc[list(groups)].assign(
        group=pd.Series(groups, dtype=object), baseline_id=lineup.ours or lineup.baseline
    )


def _scores(analysis: Analysis, name: str, rows: pd.DataFrame) -> Cells:
    cells = analysis.scores(name, rows)
    with_values = {dataset for dataset, _ in cells}
    for config_id in rows.index:
        # A mean over fewer data sets could not be compared with the others in its column.
        if any((dataset, config_id) not in cells for dataset in with_values):
            cells.pop((analysis.overall, config_id), None)
        if len(seeds := analysis.seeds_of(config_id)) > 1:
            by_seed = analysis.scores(name, untested(analysis.configs.loc[seeds]))
            for dataset in with_values:
                values = [cell.value for cell in cells_of(by_seed, dataset, seeds) if cell]
                if len(values) > 1 and (dataset, config_id) in cells:
                    cells[dataset, config_id] = replace(cells[dataset, config_id], deviation=stdev(values))
    return cells


def _with_best(cells: list[Cell | None], is_ceiling: list[bool]) -> list[Cell | None]:
    """Values that are printed alike are all the best."""
    rivals = {row: cell for row, cell in enumerate(cells) if cell and not is_ceiling[row]}
    if len(rivals) < 2 or (metric := next(iter(rivals.values())).metric).higher_is_better is None:
        return cells
    best = metric.format((max if metric.higher_is_better else min)(cell.value for cell in rivals.values()))
    return [
        replace(rivals[row], is_best=True) if row in rivals and metric.format(rivals[row].value) == best else cell
        for row, cell in enumerate(cells)
    ]


def _caption(analysis: Analysis, table: Table, rows: pd.DataFrame) -> str:
    cells = [cell for column in table.columns.values() for cell in column if cell]
    scales = {cell.metric.scale for cell in cells}
    sentences = [f"{'Scores' if scales == {PERCENT} else 'Shares'} are percentages."] if PERCENT in scales else []
    if len(analysis.datasets) > 1:
        sentences.append("In the last columns, for all data sets, every question counts equally.")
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
