"""Writing the page and the files beside it."""

import base64
import json
from collections.abc import Sequence
from importlib.resources import files as package_files
from typing import Any

import jinja2
from markupsafe import Markup

from sigmavortex import __version__
from sigmavortex.results.file_names import FileNames
from sigmavortex.results.report import formats
from sigmavortex.results.report.analysis import Analysis
from sigmavortex.results.report.charts import Chart, Palette, palette
from sigmavortex.results.report.comparison import compare
from sigmavortex.results.report.contents import contents
from sigmavortex.results.report.table import Table
from sigmavortex.results.run_folder import RunFolder
from sigmavortex.storage import Location
from sigmavortex.terminal import plain

_MOST_ROWS_ON_THE_PAGE = 300


def write_report(runs: Sequence[RunFolder], out: Location, files: bool = True) -> Location:
    """Write `report.html` in `out` and, with `files`, `figures/` and `tables/`. None holds a data set's text."""
    analyses = dict(zip(run_titles(runs), map(Analysis, runs), strict=True))
    several = len(analyses) > 1
    writer = _Writer(out if files else None, palette(system for run in runs for system in run.configs["system"]))
    parts: list[dict[str, Any]] = []
    warnings = {title: [f"{title}: " * several + each for each in own.run.warnings] for title, own in analyses.items()}
    all_warnings = [each for own in warnings.values() for each in own]
    if several:
        items = [writer.add(item, "", all_warnings) for item in compare(analyses) if item]
        parts.append({"title": "Comparison", "sections": {"Runs compared": items}})
    for title, analysis in analyses.items():
        sections = {
            heading: [writer.add(item, f"{title}_" * several, warnings[title]) for item in items]
            for heading, items in contents(analysis).items()
        }
        parts.append({"title": title, "sections": sections, "info": analysis.run.info})
    title = " and ".join(analyses) if several else runs[0].name
    page = _template().render(
        title=title, parts=parts, warnings=all_warnings, version=__version__, most_rows=_MOST_ROWS_ON_THE_PAGE
    )
    (out / "report.html").write_bytes(page.encode())
    return out / "report.html"


class _Writer:
    def __init__(self, out: Location | None, colours: Palette) -> None:
        self._out, self._colours = out, colours
        self._names = {Table: FileNames(), Chart: FileNames()}

    def add(self, item: Table | Chart, prefix: str, warnings: list[str]) -> dict[str, Any]:
        """Write the item's files, and return what the page shows of it."""
        item.name, item.warnings = self._names[type(item)].take(prefix + item.name), warnings
        if isinstance(item, Table):
            if self._out:
                texts = {"md": formats.markdown(item), "tex": formats.latex(item)}
                for kind, text in (texts | {"csv": formats.csv(formats.frame(item), warnings)}).items():
                    (self._out / "tables" / f"{item.name}.{kind}").write_bytes(text.encode())
            return {"table": item, "detail": item.detail}
        images = item.render(self._colours, ("png", "pdf") if self._out else ("png",))
        if self._out:
            for kind, content in (images | {"csv": formats.csv(item.data, warnings).encode()}).items():
                (self._out / "figures" / f"{item.name}.{kind}").write_bytes(content)
        return {"chart": item, "png": base64.b64encode(images["png"]).decode(), "detail": False}


def run_titles(runs: Sequence[RunFolder]) -> list[str]:
    """Folders' names, since two runs of one job have the same `name`; numbered where those agree too."""
    names = [run.location.name for run in runs]
    return [f"{name} {number}" if names.count(name) > 1 else name for number, name in enumerate(names, 1)]


def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=_visible)
    environment.filters["as_json"] = lambda value: json.dumps(value, indent=1, ensure_ascii=False)
    return environment.from_string(package_files(__package__).joinpath("page.html.jinja").read_text("utf-8"))


def _visible(value: Any) -> Any:
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value
