"""Several runs side by side, paired only on the questions that they share of the same data."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from sigmavortex.results.metrics import metric
from sigmavortex.results.report.analysis import Analysis, paired_cells
from sigmavortex.results.report.charts import Chart, Dot, dot_chart
from sigmavortex.results.report.score_tables import difference_heading
from sigmavortex.results.report.table import Cell, Table
from sigmavortex.results.statistics import Stratum

_METRICS = ("em", "f1", "recall_at_5", "context_recall")
# A run's title, the run, and its questions of one data set.
_Member = tuple[str, Analysis, Stratum]


def compare(runs: dict[str, Analysis]) -> Iterator[Table | Chart]:
    same_data: dict[tuple[str, str], list[_Member]] = defaultdict(list)
    for title, analysis in runs.items():
        for stratum in analysis.strata:
            fingerprint = analysis.run.info["datasets"][stratum.name]["fingerprint"]
            same_data[stratum.name, fingerprint].append((title, analysis, stratum))
    names = [name for name, _ in same_data]
    dots: dict[str, list[Dot]] = defaultdict(list)
    for (name, fingerprint), members in same_data.items():
        versions = names.count(name) > 1
        dataset = f"{name} ({fingerprint[:6]})" if versions else name
        caption = "Δ is the paired difference from the row named, on the questions that both runs have."
        caption += f" Other runs used other data under the name {name}, and are not paired with these." * versions
        yield _table(dataset, caption, members)
        for title, analysis, stratum in members:
            configs = analysis.featured
            for lead in analysis.leads:
                dots[lead] += [
                    Dot(dataset, f"{title}: {configs.loc[key, 'shown']}", configs.loc[key, "system"], cell)
                    for (_, key), cell in analysis.scores(lead, configs, [stratum]).items()
                ]
    for lead, own in dots.items():
        caption = "Each run on its own questions, with 95% bootstrap intervals."
        yield from dot_chart(f"comparison_{lead}", f"{metric(lead).name} across runs", caption, own)


def _table(dataset: str, caption: str, members: list[_Member]) -> Table:
    first_title, first, first_stratum = members[0]
    by_label = pd.Series(first.configs.index, first.configs["label"])
    shared = {label for _, analysis, _ in members[1:] for label in analysis.configs["label"]} & set(by_label.index)
    labels: dict[str, list[str]] = defaultdict(list)
    columns: dict[str, list[Cell | None]] = defaultdict(list)
    for title, analysis, stratum in members:
        configs = analysis.configs
        configs = configs[configs.index.isin(analysis.featured.index) | configs["label"].isin(shared)]
        # The first run's configuration of the same label or, failing that, its first system.
        partners = configs["label"].map(by_label).fillna(first.featured.index[0])
        asked = [
            each.grid.questions["query_id"][own.rows] for each, own in ((first, first_stratum), (analysis, stratum))
        ]
        places = pd.Index(asked[0]).get_indexer(asked[1])
        both = stratum.only((places >= 0) & (analysis is not first))
        labels["Run"] += [title] * len(configs)
        labels["System"] += configs["shown"].tolist()
        labels["Δ from"] += [
            f"{first_title}: {first.configs.loc[key, 'shown']}" if len(both.rows) else "–" for key in partners
        ]
        for name in _METRICS:
            scores = analysis.scores(name, configs.assign(baseline_id=None), [stratum])
            differences = np.full((len(analysis.grid.questions), len(configs)), np.nan)
            if len(both.rows):
                theirs = first.values(name, partners)[first_stratum.rows[places[places >= 0]]]
                differences[both.rows] = analysis.values(name, configs.index)[both.rows] - theirs
            paired = paired_cells(name, differences, [both], configs.index)
            for heading, found in ((metric(name).heading, scores), (difference_heading(name), paired)):
                columns[heading] += [found.get((stratum.name, key)) for key in configs.index]
    return Table(f"comparison_{dataset}", f"Runs compared, {dataset}", caption, labels, columns, n_by_row=True)
