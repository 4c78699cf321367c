"""Published figures, each beside the nearest row of this run."""

from collections import defaultdict
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import pandas as pd
import yaml

from sigmavortex.results.metrics import metric
from sigmavortex.results.report.ablation_tables import DRIFT_METRICS, drift, find_ablations
from sigmavortex.results.report.analysis import Analysis, Cells
from sigmavortex.results.report.table import Cell, Table
from sigmavortex.results.statistics import POOLED


def published(analysis: Analysis) -> Iterator[Table]:
    for source in yaml.safe_load(files(__package__).joinpath("published.yaml").read_text("utf-8")):
        table = _beside(analysis, source)
        if any(heading.startswith(f"{metric(source['metrics'][0]).heading}, ours") for heading in table.columns):
            yield table


def _beside(analysis: Analysis, source: dict[str, Any]) -> Table:
    labels: dict[str, list[str]] = defaultdict(list)
    columns: dict[str, list[Cell | None]] = defaultdict(list)
    measured: dict[tuple[Any, ...], tuple[pd.DataFrame, dict[str, Cells]]] = {}
    for name, datasets, systems, step, figures in source["rows"]:
        if not (present := tuple(dataset for dataset in analysis.datasets if dataset in datasets)):
            continue
        key = (present, tuple(systems) if step else ())
        if key not in measured:
            measured[key] = _measure(analysis, source["metrics"], *key)
        configs, found = measured[key]
        ours = configs[configs["system"].isin(systems) & (configs["ablation_step"] == step if step else True)]
        for config_id, shown in ours["shown"].items() if len(ours) else [("", "–")]:
            labels["Data set"].append(" + ".join(present))
            labels["Published as"].append(name)
            labels["Ours"].append(shown)
            for each, figure in zip(source["metrics"], figures, strict=True):
                kind = metric(each)
                columns[f"{kind.heading}, ours"].append(
                    found[each].get((POOLED if len(present) > 1 else present[0], config_id))
                )
                columns[f"{kind.heading}, published"].append(None if figure is None else Cell(kind, figure))
    models = ", ".join(
        f"{role} {' or '.join(names)}"
        for role in ("encoder", "reader")
        if (names := analysis.setting(f"{role}.name").dropna().unique().tolist())
    )
    if len(set(labels["Data set"])) == 1:
        models += f", on {labels.pop('Data set')[0]}"
    caption = (
        "Not like for like: the published figures come from other readers, corpora and samples. "
        f"Published set-up: {source['setup']} Ours: {models}."
    )
    return Table(f"published_{source['name']}", source["title"], caption, labels, columns, n_by_row=True)


def _measure(
    analysis: Analysis, metrics: list[str], datasets: tuple[str, ...], ablated: tuple[str, ...]
) -> tuple[pd.DataFrame, dict[str, Cells]]:
    """The run's systems or, given some, the first cumulative ablation of one of them, on these data sets alone."""
    strata = [stratum for stratum in analysis.strata if stratum.name in datasets]
    configs = analysis.systems
    found: dict[str, Cells] = defaultdict(dict)
    if ablated:
        ablations = [each.steps for each in find_ablations(analysis) if each.kind == "cumulative"]
        matching = [steps for system in ablated for steps in ablations if steps["system"].iloc[0] == system]
        if not matching:
            return configs.iloc[:0], found
        configs = matching[0]
        found |= drift(analysis, configs, strata)
    for name in metrics:
        if name not in DRIFT_METRICS:
            found[name] = analysis.scores(name, configs.assign(baseline_id=None), strata)
    return configs, found
