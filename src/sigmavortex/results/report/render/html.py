"""The report as one HTML page, with no script and no outside file."""

import base64
import json
from importlib.resources import files
from math import ceil
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup

from sigmavortex import __version__
from sigmavortex.results.report.chart import Chart
from sigmavortex.results.report.table import Table
from sigmavortex.results.stored.run_record import RunRecord
from sigmavortex.terminal import plain

_MOST_ROWS_ON_THE_PAGE = 300
# So many columns of numbers with their intervals fit the page's width. Further ones continue in a table below.
_MOST_COLUMNS = 8


class PageEntry(NamedTuple):
    """A table, or a figure with its image."""

    table: Table | None = None
    chart: Chart | None = None
    png: bytes = b""


class PagePart(NamedTuple):
    """One run's share of the page, or the comparison of the runs, which has no record."""

    title: str
    sections: dict[str, list[PageEntry]]
    record: RunRecord | None = None


def page(title: str, parts: list[PagePart], warnings: list[str]) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=_printable)
    environment.filters["as_json"] = lambda value: json.dumps(value, indent=1, ensure_ascii=False)
    environment.filters["base64"] = lambda content: Markup(base64.b64encode(content).decode())
    environment.filters["column_groups"] = _column_groups
    template = environment.from_string(files(__package__).joinpath("page.html.jinja").read_text("utf-8"))
    return template.render(
        title=title, parts=parts, warnings=warnings, version=__version__, most_rows=_MOST_ROWS_ON_THE_PAGE
    )


def _column_groups(table: Table) -> list[list[int]]:
    """The places of the columns of each part of a table, all of which start with the rows' labels."""
    first = len(table.labels) + table.n_by_row
    count = 1 if table.spans else ceil(len(table.columns) / (_MOST_COLUMNS + 1 - len(table.labels)))
    return [
        [*range(first), *(places + first).tolist()] for places in np.array_split(np.arange(len(table.columns)), count)
    ]


def _printable(value: Any) -> Any:
    """What is not known is left blank, and control characters are spelt out."""
    if value is None:
        return ""
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value
