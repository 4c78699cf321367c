"""Running a job from Python, and a run folder as data frames, comparisons and plots."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from warnings import warn

import pandas as pd
from matplotlib.figure import Figure
from rich.console import Console

from sigmavortex.errors import InputError, unknown
from sigmavortex.library.result import Result
from sigmavortex.results.diff.page import write_diff
from sigmavortex.results.diff.questions import Diff
from sigmavortex.results.explain.explanation import find_rows
from sigmavortex.results.joined_runs import with_joined
from sigmavortex.results.report import write_report
from sigmavortex.results.report.analysis import RunAnalysis
from sigmavortex.results.report.chart import Chart, Palette
from sigmavortex.results.report.contents import contents
from sigmavortex.results.report.options import ReportOptions, name_list
from sigmavortex.results.report.render import figures
from sigmavortex.results.report.sections.paired import PAIRED_METRICS
from sigmavortex.results.report.table import Table
from sigmavortex.results.stored.columns import TABLES
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.results.summary import read_summary
from sigmavortex.storage import Location

Item = TypeVar("Item", Table, Chart)
_DIFFERENCES = ["dataset", "label", "metric", "difference", "ci_low", "ci_high", "n", "p_value"]


def run(
    job: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    cache: str | Path | None = None,
    ray: bool = False,
    address: str | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> "Run":
    """Runs a job file, a built-in job or a mapping with a job file's keys, or resumes it.

    It stays in this process unless `ray` asks for a private Ray, or `address` for a cluster.
    """
    from sigmavortex.cache.folders import cache_location
    from sigmavortex.executors.opening import Where
    from sigmavortex.jobs.job_file import load_job
    from sigmavortex.jobs.plan import make_plan
    from sigmavortex.running.runner import run_plan

    plan, console = make_plan(load_job(job, overrides)), Console(stderr=True, quiet=not progress)
    where = Where(address, in_process=not (ray or address), workers=workers)
    return load(str(run_plan(plan, out, cache_location(cache), console, where)))


def load(run_folder: str | Path) -> "Run":
    """It needs no model and no Ray. An unfinished run, or one with failed rows, gives a warning."""
    folder = RunFolder(run_folder)
    for warning in folder.warnings:
        warn(f"{folder.location}: {warning}", stacklevel=2)
    return Run(folder)


class Plot:
    """A figure of the report. A notebook shows it."""

    def __init__(self, chart: Chart, colours: Palette) -> None:
        self._chart, self._colours = chart, colours
        self.title, self.caption, self.data = chart.title, chart.caption, chart.data

    def __repr__(self) -> str:
        return f"Plot({self.title!r})"

    def _repr_png_(self) -> bytes:
        return figures.render(self._chart, self._colours, ["png"])["png"]

    def figure(self) -> Figure:
        """A new Matplotlib figure, in the caller's own style."""
        return figures.draw(self._chart, self._colours)

    def save(self, path: str | Path) -> None:
        if (kind := Path(path).suffix[1:].lower()) not in ("png", "pdf", "svg"):
            raise InputError(f"{path} should end in .png, .pdf or .svg.")
        Location.of(path).write_bytes(figures.render(self._chart, self._colours, [kind])[kind])


class Run:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self.path: str = str(folder.location)
        # Its run.json.
        self.info: dict[str, Any] = folder.info

    def __repr__(self) -> str:
        return f"Run({self.path!r}, {len(self.configs):,} configurations, {self.info.get('status')})"

    @property
    def configs(self) -> pd.DataFrame:
        return self._folder.configs

    @cached_property
    def queries(self) -> pd.DataFrame:
        return self.read("queries")

    @cached_property
    def candidates(self) -> pd.DataFrame:
        return self.read("candidates")

    @cached_property
    def traces(self) -> pd.DataFrame:
        return self.read("traces")

    @cached_property
    def passages(self) -> pd.DataFrame:
        return self.read("passages")

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self._labelled(read_summary(self._folder))

    def read(self, table: str, columns: Sequence[str] | None = None, **equal: Any) -> pd.DataFrame:
        """Part of a large table. A keyword such as `system="paper"` keeps the rows with that value."""
        if table not in TABLES:
            raise unknown("table", table, TABLES)
        names = self._folder.schema(table).names
        if missing := [name for name in [*(columns or []), *equal] if name not in names]:
            raise unknown("column", missing[0], names)
        return self._labelled(self._folder.read(table, columns, **equal))

    @property
    def tables(self) -> list[str]:
        return list(self._items(Table))

    @property
    def plots(self) -> list[str]:
        return list(self._items(Chart))

    def table(self, name: str, **options: Any) -> pd.DataFrame:
        """One of the report's `tables`, unrounded, with intervals and adjusted p. It takes `report`'s options."""
        return self._item(Table, name, options).to_frame()

    def plot(self, name: str, **options: Any) -> Plot:
        """One of the report's `plots`. It takes `report`'s options."""
        return Plot(self._item(Chart, name, options), figures.palette(self.configs["system"]))

    def compare(self, system: str, baseline: str, metrics: Sequence[str] | None = None) -> pd.DataFrame:
        """Paired differences from the baseline, with 95% intervals and unadjusted p. Each is a system or a label."""
        analysis = self._analysis
        ours, theirs = map(analysis.lineup.configurations.select, (system, baseline))
        if len(theirs) > 1:
            raise InputError(
                f"{baseline!r} has {len(theirs)} configurations. Give a label: {theirs['label'].iloc[0]!r}."
            )
        metrics = name_list(metrics) or [*PAIRED_METRICS, *self._folder.user_metrics]
        if missing := [name for name in metrics if name not in analysis.grid.metrics]:
            raise unknown("metric", missing[0], analysis.grid.metrics)
        rows = [
            asdict(cell) | {"dataset": dataset, "label": ours["label"][key], "metric": name, "difference": cell.value}
            for name in metrics
            for (dataset, key), cell in analysis.differences(name, ours.assign(baseline_id=theirs.index[0])).items()
        ]
        return pd.DataFrame(rows, columns=_DIFFERENCES)

    def compare_runs(self, *others: "Run") -> pd.DataFrame:
        """This run and the others side by side, paired with this one on the questions that they share."""
        if not others:
            raise InputError("Name at least one other run to compare this one with.")
        joined = RunAnalysis(with_joined([run._folder for run in (self, *others)])[0])
        tables = [item for _, item in contents(joined) if isinstance(item, Table) and item.name != "main"]
        frames = {table.name.removeprefix("comparison_"): table.to_frame() for table in tables}
        return pd.concat(frames, names=["dataset", None]).reset_index("dataset").reset_index(drop=True)

    def diff(
        self,
        first: str,
        second: str,
        metric: str | None = None,
        datasets: Sequence[str] = (),
        variant: str = "original",
        out: str | Path | None = None,
    ) -> pd.DataFrame:
        """A row per question, with its `winner` and where each system lost its gold. `out` is a place for the page."""
        compared = Diff(self._folder, first, second, metric, name_list(datasets), variant)
        if out is not None:
            write_diff(compared, Location.of(out))
        return compared.questions

    def result(
        self, query_id: str, system: str | None = None, dataset: str | None = None, variant: str | None = None
    ) -> Result:
        """One row, with the views that `Pipeline.query` gives."""
        rows = find_rows(self._folder, query_id, *map(name_list, (system, dataset, variant)))
        if len(rows) > 1:
            raise InputError(f"{len(rows)} rows match. Give `dataset`, or `system`, such as {rows['label'].iloc[0]!r}.")
        [row] = rows.to_dict("records")
        key = {name: row[name] for name in ("dataset", "config_id", "variant", "query_id")}
        candidates = self._folder.read("candidates", **key).sort_values("rank")
        traces = self._folder.read("traces", **key).sort_values("step")
        named = [each for name in ("context_ids", "gold_ids") for ids in rows[name].dropna() for each in ids]
        texts = self._folder.read("passages", passage_id=[*named, *candidates["passage_id"]]).set_index("passage_id")
        settings = self.configs.loc[row["config_id"]].to_dict()
        return Result.of(row, candidates.join(texts, "passage_id"), texts, settings, traces)

    def report(self, out: str | Path | None = None, **options: Any) -> str:
        """Writes report.html with its figures and tables, by default into the run's folder. Gives the page's path.

        The options are `ours`, `baseline`, `systems`, `datasets`, `metrics`, `names`, `groups` and `published`.
        """
        return str(write_report([self._folder], Location.of(out or self.path), options=ReportOptions(**options)))

    @cached_property
    def _analysis(self) -> RunAnalysis:
        return RunAnalysis(self._folder)

    @cached_property
    def _usual_contents(self) -> list[Table | Chart]:
        return [item for _, item in contents(self._analysis)]

    def _items(self, kind: type[Item], options: Mapping[str, Any] | None = None) -> dict[str, Item]:
        if options:
            analysis = RunAnalysis(self._folder, ReportOptions(**options).for_runs([self._folder])[0])
        items = [item for _, item in contents(analysis)] if options else self._usual_contents
        return {item.name: item for item in items if isinstance(item, kind)}

    def _item(self, kind: type[Item], name: str, options: Mapping[str, Any]) -> Item:
        if name not in (items := self._items(kind, options)):
            raise unknown("table" if kind is Table else "plot", name, items)
        return items[name]

    def _labelled(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(label=rows["config_id"].map(self.configs["label"])) if "config_id" in rows else rows
