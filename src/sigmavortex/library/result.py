"""One question's answer and evidence: its rows of the result tables, as objects and views."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import pandas as pd
from rich.console import Console
from scipy.special import ndtr

from sigmavortex.chat.messages import PASSAGE_SEPARATOR
from sigmavortex.datasets.documents import file_of
from sigmavortex.errors import InputError
from sigmavortex.records import Passage
from sigmavortex.results import views
from sigmavortex.results.explain.explanation import print_explanation

_SCALARS = (
    "answer",
    "error",
    "sigma",
    "p_value",
    "p_answerable",
    "esr",
    "delta_r",
    "confidence",
    "attempts",
    "latency_ms",
)


@dataclass(frozen=True)
class Evidence:
    """A passage of the context. `sigma` is its cosine against the noise floor. What was not computed is None."""

    id: str
    title: str
    text: str
    # Its file, or else its title.
    document: str
    sigma: float | None
    p_value: float | None
    sds: float | None
    phi: float | None
    depth: int | None


@dataclass(frozen=True)
class Quote:
    """A sentence of the context, and the number from 1 of its passage."""

    text: str
    citation: int


@dataclass(frozen=True)
class Support:
    """A sentence of the answer, the number from 1 of the passage that it rests on, and its ΔR."""

    sentence: str
    citation: int | None
    document: str | None
    delta_r: float | None
    supported: bool
    # The sentences that support it. There are none if it is unsupported, or under `paper`'s FV.
    quotes: list[Quote]


@dataclass(frozen=True)
class Result:
    question: str
    # None without evidence, without a reader, or where a model failed.
    answer: str | None
    has_evidence: bool
    status: str
    error: str | None
    sigma: float | None
    p_value: float | None
    p_answerable: float | None
    esr: float | None
    delta_r: float | None
    confidence: float | None
    attempts: int | None
    latency_ms: float | None
    # In the order that the reader saw.
    passages: list[Evidence] = field(repr=False)
    support: list[Support] = field(repr=False)
    # Its row of `queries`, its rows of `candidates` with their `title` and `text`, and its parameters by dotted name.
    row: dict[str, Any] = field(repr=False, compare=False)
    candidates: pd.DataFrame = field(repr=False, compare=False)
    settings: dict[str, Any] = field(repr=False, compare=False)
    # Its rows of `traces`: each search and reader call in order.
    traces: pd.DataFrame = field(repr=False, compare=False)
    _texts: pd.DataFrame = field(repr=False, compare=False)

    @classmethod
    def of(
        cls, query: views.Row, candidates: pd.DataFrame, texts: pd.DataFrame, settings: views.Row, traces: pd.DataFrame
    ) -> "Result":
        """The candidates have their `title` and `text`. `texts` has those of all passages, indexed by id."""
        row = {name: _plain(value) for name, value in query.items()}
        row["attempts"] = row["attempts"] and int(row["attempts"])
        passages = _context(row["context_ids"] or [], candidates, texts)
        weighed = views.sentence_support(row, settings).to_dict("records") if row["support"] else []
        verified = zip(weighed, row["support"] or [], strict=True)
        support = [_support(entry, stored.get("quotes"), passages) for entry, stored in verified]
        return cls(
            **{name: row[name] for name in ("question", "status", *_SCALARS)},
            has_evidence=bool(passages),
            passages=passages,
            support=support,
            row=row,
            candidates=candidates.reset_index(drop=True),
            settings=dict(settings),
            traces=traces.reset_index(drop=True),
            _texts=texts,
        )

    @property
    def context(self) -> str:
        """The passages as one text."""
        return PASSAGE_SEPARATOR.join(Passage(shown.id, shown.title, shown.text).content for shown in self.passages)

    @property
    def grounding(self) -> float | None:
        return None if self.delta_r is None else 1 - self.delta_r

    def to_dict(self) -> dict[str, Any]:
        """What `sigmavortex ask --json` prints."""
        shown = {member.name: getattr(self, member.name) for member in fields(self) if member.repr}
        lists = {"passages": list(map(asdict, self.passages)), "support": list(map(asdict, self.support))}
        return shown | lists | {"citations": self.row.get("citations")}

    def explain(self, console: Console | None = None) -> None:
        """Prints the question's way through the stages."""
        print_explanation(console or Console(), self.row, self.candidates, self._texts, self.settings, self.traces)

    def stage_counts(self) -> pd.DataFrame:
        return views.stage_counts(self._scored())

    def score_by_arm(self) -> pd.DataFrame:
        return self._titled(views.score_by_arm(self._scored(), self.settings))

    def drift_categories(self) -> pd.DataFrame:
        return views.drift_categories(self._scored())

    def sds_acceptance(self) -> pd.DataFrame:
        return views.sds_acceptance(self._scored())

    def purge_history(self) -> pd.DataFrame:
        return self._titled(views.purge_history(self._scored(), self.row))

    def esr_curve(self) -> list[float]:
        """ESR before CPG's first round, and after each."""
        before = self.purge_history()["esr_before"].tolist()
        return [] if self.esr is None else [*before, self.esr]

    def poison(self) -> pd.DataFrame:
        return self._titled(views.poison(self._scored()))

    def phi_breakdown(self) -> pd.DataFrame:
        return self._titled(views.phi_breakdown(self._scored(), self.settings))

    def ordering(self) -> pd.DataFrame:
        return self._titled(views.ordering(self._scored()))

    def token_budget(self) -> pd.DataFrame:
        return views.token_budget(self.row, self.settings)

    def citations(self) -> pd.DataFrame:
        return self._titled(views.citations(self.row, self._texts))

    def rouge(self, n: int = 1) -> float | None:
        """ROUGE-n of the answer against the context."""
        return None if self.answer is None else views.rouge_n(self.answer, self.context, n)

    def _scored(self) -> pd.DataFrame:
        if self.candidates.empty and self.row["ranked_ids"]:
            raise InputError("This run has no `candidates` table. Run its job with `candidates: true`.")
        return self.candidates

    def _titled(self, view: pd.DataFrame) -> pd.DataFrame:
        view.insert(view.columns.get_loc("passage_id") + 1, "title", view["passage_id"].map(self._texts["title"]))
        return view


def _plain(value: Any) -> Any:
    """Python's own types, with None for every kind of null."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if isinstance(value, list) or pd.notna(value) else None


def _context(ids: list[str], candidates: pd.DataFrame, texts: pd.DataFrame) -> list[Evidence]:
    """It reads whole columns, since a join would cost more than the search."""
    columns = {name: candidates[name].tolist() for name in ("passage_id", "z", "sds", "phi", "depth")}
    scores = {key: scored for key, *scored in zip(*columns.values(), strict=True) if key in ids}
    places, titles, contents = [texts.index.get_loc(key) for key in ids], texts["title"].array, texts["text"].array
    return [
        _evidence(key, titles[place], contents[place], *map(_plain, scores.get(key, [None] * 4)))
        for key, place in zip(ids, places, strict=True)
    ]


def _evidence(key: str, title: str, text: str, z: Any, sds: Any, phi: Any, depth: Any) -> Evidence:
    p_value = None if z is None else float(ndtr(-z))
    document = file_of(title) or Passage(key, title, text).document
    return Evidence(key, title, text, document, z, p_value, sds, phi, None if depth is None else int(depth))


def _support(verified: views.Row, weighed: Iterable[views.Row] | None, passages: list[Evidence]) -> Support:
    """`weighed` has the sentences that the judge chose.

    Where `paper`'s FV accepts no passage its choice among them is noise, so the one with most of the words is cited.
    """
    sentence, supported = verified["sentence"], bool(verified["supported"])

    def merit(passage: Evidence) -> tuple[float, bool]:
        is_noise = weighed is None and not supported
        overlap = views.rouge_n(sentence, f"{passage.title} {passage.text}") if is_noise else 0
        return overlap, passage.id == verified["passage_id"]

    if pd.isna(verified["passage_id"]):
        return Support(sentence, None, None, verified["delta_r"], supported, [])
    cited, numbers = max(passages, key=merit), {passage.id: number for number, passage in enumerate(passages, 1)}
    shown = weighed if supported and weighed is not None else ()
    quotes = [Quote(quoted["text"], numbers[quoted["passage_id"]]) for quoted in shown]
    return Support(sentence, numbers[cited.id], cited.document, verified["delta_r"], supported, quotes)
