"""What the declaration of a column holds. The declarations themselves are in `columns.py`."""

from dataclasses import KW_ONLY, dataclass
from enum import Enum
from math import isnan
from typing import Literal

import pyarrow as pa

PERCENT = 100


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)


class Topic(Enum):
    """The report's tables with a row per system. Each value is the table's name."""

    ANSWERS = "systems"
    RANKING = "retrieval"
    CONTEXT = "context"


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    # Whole sentences, in Markdown, for the manual.
    meaning: str
    _: KW_ONLY
    # What headings call it. Without a title it goes by its name.
    title: str = ""
    # Values are stored as they are, and printed times `scale`.
    scale: float = 1
    # Whether it lies between 0 and 1 without being printed as a percentage.
    is_probability: bool = False
    # Whether it is a size, a time or a price, and so never negative.
    is_amount: bool = False
    # The decimals that are printed. By default a percentage has one, and any other number two.
    digits: int | None = None
    # How a numeric column of `queries` is summarised over questions. None: it describes the question, and is no metric.
    statistic: Literal["mean", "median"] | None = "mean"
    # None where neither direction is better.
    higher_is_better: bool | None = None
    # The table of the report that shows it.
    topic: Topic | None = None
    # Its heading in the summary that ends a run. Without one it is left out there.
    terminal_title: str = ""
    # Whether `explain` lists it with the question's outcome or, in `candidates`, with the best-ranked candidates.
    in_explain: bool = False

    @property
    def is_metric(self) -> bool:
        return is_numeric(self.type) and self.statistic is not None

    @property
    def is_share(self) -> bool:
        return self.scale == PERCENT or self.is_probability or pa.types.is_boolean(self.type)

    @property
    def summary_title(self) -> str:
        """What its statistic over questions is called. A mean goes without saying."""
        title = self.title or self.name
        return f"Median {title}" if self.statistic == "median" else title

    @property
    def heading(self) -> str:
        return f"{self.summary_title} (%)" if self.scale == PERCENT else self.summary_title

    @property
    def difference_heading(self) -> str:
        return f"Δ {self.summary_title}"

    def format(self, value: float, signed: bool = False) -> str:
        if isnan(value):
            return "–"
        usual_digits = 1 if self.scale == PERCENT else 2
        digits = usual_digits if self.digits is None else self.digits
        return f"{value * self.scale:{'+' if signed else ''}z.{digits}f}".replace("-", "−")
