"""Published figures, each beside the nearest row of this run."""

from collections import defaultdict
from collections.abc import Iterator
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml

from sigmavortex.results.report.analysis import Cells, RunAnalysis, untested
from sigmavortex.results.report.sections.ablations import DRIFT_METRICS, drift_scores, find_ablations
from sigmavortex.results.report.table import Cell, Table
from sigmavortex.results.statistics import POOLED
from sigmavortex.results.stored.column_type import Column


class _Measured(NamedTuple):
    configs: pd.DataFrame
    by_metric: dict[str, Cells]


def tables(analysis: RunAnalysis) -> Iterator[Table]:
    for source in yaml.safe_load(files(__package__).joinpath("published.yaml").read_text("utf-8")):
        if not _is_wanted(analysis, source["about"]):
            continue
        metrics = [DRIFT_METRICS.get(name) or analysis.metric(name) for name in source["metrics"]]
        table = _table(analysis, source, metrics)
        # Published figures are shown only where the run has measured the table's main metric.
        if f"{metrics[0].heading}, ours" in table.columns:
            yield table


def _is_wanted(analysis: RunAnalysis, about: list[str]) -> bool:
    """Unless the user says, a table applies to a report on a system that it is about, as that system is built in."""
    if analysis.options.published is not None:
        return analysis.options.published
    subjects = analysis.systems.loc[[analysis.lineup.ours]] if analysis.lineup.ours else analysis.systems
    return not _built_in(subjects, about).empty


def _built_in(configs: pd.DataFrame, systems: list[str]) -> pd.DataFrame:
    """A user's system is not one of these just by having its name."""
    return configs[configs["system"].isin(systems) & (configs["base"] == configs["system"]) & ~configs["is_outside"]]


def _table(analysis: RunAnalysis, source: dict[str, Any], metrics: list[Column]) -> Table:
    labels: dict[str, list[str]] = defaultdict(list)
    columns: dict[str, list[Cell | None]] = defaultdict(list)
    measured: dict[tuple[tuple[str, ...], tuple[str, ...]], _Measured] = {}
    for published_name, published_datasets, systems, step, figures in source["rows"]:
        datasets = tuple(dataset for dataset in analysis.datasets if dataset in published_datasets)
        if not datasets or (source.get("needs_every_dataset") and len(datasets) < len(published_datasets)):
            continue
        ablated_systems = tuple(systems) if step else ()
        if (datasets, ablated_systems) not in measured:
            measured[datasets, ablated_systems] = _measure(analysis, source["metrics"], datasets, ablated_systems)
        configs, by_metric = measured[datasets, ablated_systems]
        ours = _built_in(configs, systems)
        if step:
            ours = ours[ours["ablation_step"] == step]
        overall = POOLED if len(datasets) > 1 else datasets[0]
        # A published row is shown even where the run has nothing to put beside it.
        for config_id, shown in ours["shown"].items() if len(ours) else [("", "–")]:
            labels["Data set"].append(analysis.datasets_title(datasets))
            labels["Published as"].append(published_name)
            labels["Ours"].append(shown)
            for metric, figure in zip(metrics, figures, strict=True):
                columns[f"{metric.heading}, ours"].append(by_metric.get(metric.name, {}).get((overall, config_id)))
                columns[f"{metric.heading}, published"].append(None if figure is None else Cell(metric, figure))
    our_setup = _our_setup(analysis)
    if len(set(labels["Data set"])) == 1:
        our_setup += f", on {labels.pop('Data set')[0]}"
    caption = (
        "Not like for like: the published figures come from other readers, corpora and samples. "
        f"Published set-up: {source['setup']} Ours: {our_setup}."
    )
    return Table(f"published_{source['name']}", source["title"], caption, labels, columns, n_by_row=True)


def _our_setup(analysis: RunAnalysis) -> str:
    """The encoder is not named where a server or the user's own retriever searched in its place."""
    is_ours = ~analysis.lineup.all["is_outside"]
    searchers = {"search_server": "a retrieval server", "own_retriever": "a retriever of our own"}
    uses = {words: is_ours & analysis.setting(f"{role}.name").notna() for role, words in searchers.items()}
    encodes = is_ours & ~np.any(list(uses.values()), axis=0)
    parts = [words for words, is_used in uses.items() if is_used.any()]
    for role, is_used in (("encoder", encodes), ("reader", is_ours)):
        if names := analysis.setting(f"{role}.name")[is_used].dropna().unique().tolist():
            parts.append(f"{role} {' or '.join(names)}")
    return ", ".join(parts)


def _measure(
    analysis: RunAnalysis, metrics: list[str], datasets: tuple[str, ...], ablated_systems: tuple[str, ...]
) -> _Measured:
    """The run's systems on these data sets alone or, given `ablated_systems`, the first cumulative ablation of one."""
    strata = [stratum for stratum in analysis.strata if stratum.name in datasets]
    configs = analysis.systems
    by_metric: dict[str, Cells] = {}
    if ablated_systems:
        cumulative = [ablation.steps for ablation in find_ablations(analysis) if ablation.kind == "cumulative"]
        matching = [steps for system in ablated_systems for steps in cumulative if steps["system"].iloc[0] == system]
        if not matching:
            return _Measured(configs.iloc[:0], {})
        configs = matching[0]
        by_metric = drift_scores(analysis, configs, strata)
    for name in metrics:
        if name not in DRIFT_METRICS:
            by_metric[name] = analysis.scores(name, untested(configs), strata)
    return _Measured(configs, by_metric)
