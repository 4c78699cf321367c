"""Writing the page and the files beside it."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import joblib

from sigmavortex.errors import unknown
from sigmavortex.results.joined_runs import by_title, with_joined
from sigmavortex.results.report.analysis import RunAnalysis
from sigmavortex.results.report.chart import FEW_DATASETS, Chart, Palette
from sigmavortex.results.report.contents import contents
from sigmavortex.results.report.options import ReportOptions
from sigmavortex.results.report.render import csv, figures, html, latex, markdown
from sigmavortex.results.report.table import Table
from sigmavortex.results.stored.derived_files import PAGE_FILE, replacing_files, write_file
from sigmavortex.results.stored.file_names import FileNames
from sigmavortex.results.stored.run_folder import UNFINISHED, RunFolder
from sigmavortex.storage import Location

# Takes a file's name within the report's folder, and its content.
_WriteFile = Callable[[str, bytes], object]
_FILE_FORMATS = ("png", "pdf")
# Starting a process takes as long as drawing about ten panels.
_PANELS_WORTH_A_PROCESS = 40


class _Placed(NamedTuple):
    """A table or a figure, with the part and the section of the page that it belongs to."""

    title: str
    analysis: RunAnalysis
    heading: str
    item: Table | Chart


def write_report(
    runs: Sequence[RunFolder], out: Location, files: bool = True, options: ReportOptions | None = None
) -> Location:
    """Write `report.html` in `out`. With `files`, `figures/` and `tables/` replace those of an earlier report there.

    None of them holds a data set's text.
    """
    placed = list(_place(runs, options or ReportOptions()))
    if not files:
        return write_file(out, PAGE_FILE, _make_page(runs, placed, None).encode())
    with replacing_files(out, "report") as report_files:
        return report_files.write(PAGE_FILE, _make_page(runs, placed, report_files.write).encode())


def write_only(
    names: Sequence[str], runs: Sequence[RunFolder], out: Location, options: ReportOptions
) -> list[Location]:
    """Write the files of these tables and figures, and leave all others as they are."""
    items: dict[str, Table | Chart] = {}
    for each in _place(runs, options):
        items[each.item.name] = each.item
        if items.keys() >= set(names):
            break
    else:
        raise unknown("table or figure", next(name for name in names if name not in items), items)
    written: list[Location] = []
    with replacing_files(out, "report", covers=lambda name: False) as files:

        def write(file: str, content: bytes) -> None:
            written.append(files.write(file, content))

        for item in (items[name] for name in dict.fromkeys(names)):
            if isinstance(item, Chart):
                _write_figure(item, figures.render(item, _colours(runs), _FILE_FORMATS), write)
            else:
                _write_table(item, write)
    return written


def _place(runs: Sequence[RunFolder], options: ReportOptions) -> Iterator[_Placed]:
    """Each under a distinct name. Nothing is computed before it is asked for."""
    subjects, names = with_joined(runs), {Table: FileNames(), Chart: FileNames()}
    titles = [""] * (len(runs) > 1) + list(by_title(runs))
    for title, run, its_options in zip(titles, subjects, options.for_runs(subjects), strict=True):
        is_one_of_several = run is not subjects[0]
        analysis, prefix = RunAnalysis(run, its_options, is_one_of_several), f"{title}_" if is_one_of_several else ""
        for heading, item in contents(analysis):
            item.name = names[type(item)].take(prefix + item.name)
            yield _Placed(title, analysis, heading, item)


def _colours(runs: Sequence[RunFolder]) -> Palette:
    return figures.palette(system for run in with_joined(runs) for system in run.configs["system"])


def _make_page(runs: Sequence[RunFolder], placed: list[_Placed], write: _WriteFile | None) -> str:
    colours, titled = _colours(runs), by_title(runs)
    parts = {"": html.PagePart("Comparison", {})} if len(runs) > 1 else {}
    parts |= {title: html.PagePart(title, {}, run.record) for title, run in titled.items()}
    images = _draw_all(placed, colours, _FILE_FORMATS if write else ("png",))
    for title, analysis, heading, item in placed:
        if isinstance(item, Chart):
            entry = html.PageEntry(chart=item, png=images[item.name]["png"])
            if write:
                _write_figure(item, images[item.name], write)
        else:
            entry = html.PageEntry(table=item)
            if write and not (item.detail and len(analysis.datasets) > FEW_DATASETS):
                _write_table(item, write)
        parts[title].sections.setdefault(heading, []).append(entry)
    warnings = placed[0].analysis.warnings if placed else [UNFINISHED] * (not runs[0].finished)
    return html.page(" and ".join(titled) if len(runs) > 1 else runs[0].name, list(parts.values()), warnings)


def _draw_all(placed: list[_Placed], colours: Palette, formats: Sequence[str]) -> dict[str, dict[str, bytes]]:
    """By name. Drawing takes most of a report's time, so a large one shares it among processes."""
    charts = [each.item for each in placed if isinstance(each.item, Chart)]
    panels = sum(len(each.analysis.datasets) for each in placed if isinstance(each.item, Chart))
    processes = joblib.Parallel(max(1, min(joblib.cpu_count(), panels // _PANELS_WORTH_A_PROCESS)))
    images = processes(joblib.delayed(figures.render)(chart, colours, formats) for chart in charts)
    return dict(zip((chart.name for chart in charts), images, strict=True))


def _write_table(table: Table, write: _WriteFile) -> None:
    write(f"tables/{table.name}.md", markdown.render(table).encode())
    write(f"tables/{table.name}.tex", latex.render(table).encode())
    write(f"tables/{table.name}.csv", csv.render(table.to_frame(), table.warnings).encode())


def _write_figure(chart: Chart, images: dict[str, bytes], write: _WriteFile) -> None:
    for suffix, image in images.items():
        write(f"figures/{chart.name}.{suffix}", image)
    write(f"figures/{chart.name}.csv", csv.render(chart.data, chart.warnings).encode())
