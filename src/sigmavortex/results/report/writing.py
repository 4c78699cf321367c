"""Writing the page and the files beside it."""

from collections.abc import Callable, Sequence

from sigmavortex.results.derived_files import PAGE_FILE, replacing_files, write_file
from sigmavortex.results.file_names import FileNames
from sigmavortex.results.report.analysis import Analysis
from sigmavortex.results.report.chart import Chart, Palette
from sigmavortex.results.report.contents import contents
from sigmavortex.results.report.options import ReportOptions
from sigmavortex.results.report.render import csv, figures, html, latex, markdown
from sigmavortex.results.report.sections.comparison import compare
from sigmavortex.results.report.table import Table
from sigmavortex.results.run_folder import RunFolder
from sigmavortex.storage import Location

# Takes a file's name within the report's folder, and its content.
_WriteFile = Callable[[str, bytes], object]


def write_report(
    runs: Sequence[RunFolder], out: Location, files: bool = True, options: ReportOptions | None = None
) -> Location:
    """Write `report.html` in `out`. With `files`, `figures/` and `tables/` replace those of an earlier report there.

    None of them holds a data set's text.
    """
    analyses = analyse(runs, options or ReportOptions())
    if not files:
        return write_file(out, PAGE_FILE, _make_page(analyses, None).encode())
    with replacing_files(out, "report") as report_files:
        return report_files.write(PAGE_FILE, _make_page(analyses, report_files.write).encode())


def analyse(runs: Sequence[RunFolder], options: ReportOptions) -> dict[str, Analysis]:
    """By the folders' names, since two runs of one job have the same `name`. They are numbered where those agree."""
    names = [run.location.name for run in runs]
    titles = [f"{name} {number}" if names.count(name) > 1 else name for number, name in enumerate(names, 1)]
    return dict(zip(titles, map(Analysis, runs, options.for_runs(runs)), strict=True))


def _make_page(analyses: dict[str, Analysis], write: _WriteFile | None) -> str:
    systems = (system for analysis in analyses.values() for system in analysis.configs["system"])
    renderer = _Renderer(write, figures.palette(systems))
    if len(analyses) == 1:
        [(title, analysis)] = analyses.items()
        warnings = analysis.run.warnings
        return html.page(analysis.run.name, [renderer.run_part(title, analysis, "", warnings)], warnings)
    run_warnings = {
        title: [f"{title}: {warning}" for warning in analysis.run.warnings] for title, analysis in analyses.items()
    }
    all_warnings = [warning for warnings in run_warnings.values() for warning in warnings]
    compared = [renderer.entry(item, "", all_warnings) for item in compare(analyses) if item]
    parts = [html.Part("Comparison", {"Runs compared": compared})]
    for title, analysis in analyses.items():
        parts.append(renderer.run_part(title, analysis, f"{title}_", run_warnings[title]))
    return html.page(" and ".join(analyses), parts, all_warnings)


class _Renderer:
    """Gives each table and figure a distinct name, writes its files if it can `write`, and readies it for the page."""

    def __init__(self, write: _WriteFile | None, colours: Palette) -> None:
        self._write, self._colours = write, colours
        self._names = {Table: FileNames(), Chart: FileNames()}

    def run_part(self, title: str, analysis: Analysis, prefix: str, warnings: list[str]) -> html.Part:
        sections = {
            heading: [self.entry(item, prefix, warnings) for item in items]
            for heading, items in contents(analysis).items()
        }
        return html.Part(title, sections, analysis.run.record)

    def entry(self, item: Table | Chart, prefix: str, warnings: list[str]) -> html.Entry:
        item.name, item.warnings = self._names[type(item)].take(prefix + item.name), warnings
        return self._table_entry(item) if isinstance(item, Table) else self._chart_entry(item)

    def _table_entry(self, table: Table) -> html.Entry:
        if self._write:
            self._write(f"tables/{table.name}.md", markdown.render(table).encode())
            self._write(f"tables/{table.name}.tex", latex.render(table).encode())
            self._write(f"tables/{table.name}.csv", csv.render(table.to_frame(), table.warnings).encode())
        return html.Entry(table=table)

    def _chart_entry(self, chart: Chart) -> html.Entry:
        images = figures.render(chart, self._colours, ("png", "pdf") if self._write else ("png",))
        if self._write:
            for suffix, image in images.items():
                self._write(f"figures/{chart.name}.{suffix}", image)
            self._write(f"figures/{chart.name}.csv", csv.render(chart.data, chart.warnings).encode())
        return html.Entry(chart=chart, png=images["png"])
