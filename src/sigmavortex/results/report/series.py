"""The configurations of a sweep as series to draw, and the other systems as points beside them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sigmavortex.results.report.analysis import RunAnalysis
from sigmavortex.results.report.chart import DASHES, Line, evenly_spaced
from sigmavortex.results.report.render.text import shortened
from sigmavortex.results.stored.configurations import is_seed, setting_text
from sigmavortex.settings.configuration import full_name

# From configurations to, by data set, an x and a y for each.
Measure = Callable[[pd.DataFrame], dict[str, tuple[np.ndarray, np.ndarray]]]

_MOST_SERIES_OF_A_SYSTEM = 4
_MOST_MARKS = 7
_MARKERS = "^DvPX<>ph*"
_SYMBOLS = {"sigma.n": "σ", "sdc.delta": "δ", "cpg.theta": "θ", "sdc.tau": "τ"}
_WORDS = {
    "sigma.n": "gate's threshold in σ",
    "sdc.delta": "least SDS that SDC keeps",
    "sdc.tau": "SDC's drift temperature",
    "cpg.theta": "ESR at which CPG stops",
    "rfg.top_m": "most passages in the context",
    "tve.pool": "number of candidates",
    "vrc.keep": "candidates that VRC keeps",
    "rerank.depth": "candidates that are reranked",
    "calibrated.turns": "hops after the first passage",
    "fv.delta": "largest ΔR that FV accepts",
}


class SweepSeries(NamedTuple):
    """Configurations that differ in one swept parameter only."""

    name: str
    dashes: Any
    points: pd.DataFrame

    @property
    def system(self) -> str:
        return self.points["system"].iloc[0]


def swept_parameters(analysis: RunAnalysis) -> list[str]:
    names = dict.fromkeys(name for names in analysis.configs["swept"] for name in names)
    return [name for name in names if name in analysis.configs and not is_seed(name)]


def parameter_words(parameter: str) -> str:
    """What a parameter sets, and its name: `max hops (plugins.mine.max_hops)`."""
    words = _WORDS.get(full_name(parameter)) or parameter.rpartition(".")[2].replace("_", " ")
    return words if words == parameter else f"{words} ({parameter})"


def sweep_series(analysis: RunAnalysis, parameter: str) -> tuple[list[SweepSeries], str]:
    """The series to draw along a parameter, and a sentence for the caption if some are left out."""
    configs = analysis.configs[[parameter in names for names in analysis.configs["swept"]]]
    configs = configs[configs["system"].isin(analysis.systems["system"])]
    by_system = defaultdict(list)
    for name, points in analysis.families(configs, parameter):
        points = _with_default_point(analysis, points, parameter)
        if pd.api.types.is_numeric_dtype(points[parameter]):
            # Null is no threshold for the gate, and no limit for a count.
            points = points.sort_values(parameter, na_position="first" if parameter == "sigma.n" else "last")
        by_system[points["system"].iloc[0]].append((name, points))
    drawn = []
    for families in by_system.values():
        for place, dashes in zip(evenly_spaced(len(families), _MOST_SERIES_OF_A_SYSTEM), DASHES, strict=False):
            name, points = families[place]
            drawn.append(SweepSeries(name, dashes, points))
    total = sum(map(len, by_system.values()))
    note = f" Showing {len(drawn)} of the grid's {total} series; the table has all." if len(drawn) < total else ""
    return drawn, note


def _with_default_point(analysis: RunAnalysis, points: pd.DataFrame, parameter: str) -> pd.DataFrame:
    """A system that also ran at its defaults, outside this sweep, joins the curve if nothing else sets it apart."""
    configurations, first = analysis.lineup.configurations, points.iloc[0]
    default_id = configurations.default_of[first["system"]]
    default = analysis.configs.loc[default_id]
    is_whole = pd.isna(first["ablation_step"]) or first["ablation_step"] == default["ablation_step"]
    agrees = all(
        setting_text(first.get(key)) == setting_text(default.get(key)) for key in first["swept"] if key != parameter
    )
    is_new = setting_text(default[parameter]) not in map(setting_text, points[parameter])
    joins = is_whole and agrees and is_new and configurations.is_default(default_id)
    return analysis.configs.loc[[*points.index, default_id]] if joins else points


def traced_lines(series: SweepSeries, parameter: str, measure: Measure) -> Iterator[Line]:
    """The series in each data set, with the parameter's values beside some points. Only numbers are joined."""
    values = series.points[parameter]
    symbol = _SYMBOLS.get(parameter, parameter.rpartition(".")[2])
    is_number = values.dtype.kind in "iuf"
    texts = [f"{symbol}={text}" if is_number else shortened(text, 20) for text in map(setting_text, values)]
    # The ends come first, as a mark that finds no room is left out.
    marked = [0, len(values) - 1, *evenly_spaced(len(values), _MOST_MARKS if is_number else len(values))]
    marks, dashes = {place: texts[place] for place in marked}, series.dashes if is_number else "none"
    for dataset, (x, y) in measure(series.points).items():
        yield Line(dataset, series.name, series.system, x, y, dashes, "o", at=values.to_numpy(), marks=marks)


def system_points(analysis: RunAnalysis, beside: Sequence[Line], measure: Measure) -> Iterator[Line]:
    """A point for each system that has no curve among these."""
    systems = analysis.systems.assign(marker=[marker for marker, _ in zip(cycle(_MARKERS), analysis.systems.index)])
    systems = systems[~systems["system"].isin([line.system for line in beside])]
    for dataset, (x, y) in measure(systems).items():
        for place, (label, system, marker) in enumerate(systems[["short", "system", "marker"]].values):
            yield Line(dataset, label, system, x[[place]], y[[place]], "none", marker)
