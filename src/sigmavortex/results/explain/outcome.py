"""What became of one question under one configuration, in words: its scores, and where its gold was lost."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import pandas as pd

from sigmavortex.results.stored.columns import declared
from sigmavortex.results.stored.judgments import judgments_met, judgments_of
from sigmavortex.results.stored.profiles import profile_traits
from sigmavortex.terminal import plain

Row = Mapping[Any, Any]

# By the values of `gold_dropped_by`. A plug-in's stage goes by its own name.
FATE_WORDS = {
    "kept": "in the context",
    "search": "not among the candidates",
    "vrc": "VRC",
    "sigma": "σ gate",
    "sdc": "SDC",
    "cpg": "CPG",
    "grade": "left out by the method",
    "rfg": "cut to the context's size",
    "ccb": "CCB",
    "budget": "token budget",
    "fv": "FV",
    "answer_check": "answer check",
}
# The fate of gold that the variant `gold_removed` hides from the search. No row stores it.
REMOVED = "removed from the corpus"


class GoldFate(NamedTuple):
    """One judgment. Its passage is the best ranked of those that meet it, or else its first."""

    name: str
    passage_id: str
    # Its place among the candidates, from 1.
    rank: int | None
    # As in `gold_dropped_by`. None where the row does not say.
    fate: str | None

    @property
    def outcome(self) -> str | None:
        if self.fate in (None, "kept", REMOVED):
            return FATE_WORDS.get(self.fate or "", self.fate)
        return f"lost: {FATE_WORDS.get(self.fate or '', self.fate)}"


def gold_fates(query: Row, titles: Mapping[str, str], candidates: Mapping[int, str] | None = None) -> list[GoldFate]:
    """`candidates` are passage ids by rank. They give a rank to gold that lies past the end of `ranked_ids`."""
    judgments = judgments_of(query)
    ranked = dict(enumerate(as_list(query["ranked_ids"]), 1)) | dict(sorted((candidates or {}).items()))
    fates = as_list(query["gold_dropped_by"])
    if query["variant"] == "gold_removed":
        fates = [REMOVED if fate == "search" else fate for fate in fates]
    first_ranks: dict[int, int] = {}
    for rank, places in zip(ranked, judgments_met(query, ranked.values(), titles), strict=True):
        for place in places:
            first_ranks.setdefault(place, rank)
    return [
        GoldFate(
            judgment.name,
            ranked[first_ranks[place]] if place in first_ranks else judgment.passage_ids[0],
            first_ranks.get(place),
            fates[place] if place < len(fates) else None,
        )
        for place, judgment in enumerate(judgments)
    ]


def refusal_reason(query: Row, settings: Row) -> str | None:
    """A sentence for a question that the σ gate or the answer check refused."""
    chance, least = query.get("p_answerable", float("nan")), settings.get("answer_check.least", float("nan"))
    if pd.notna(chance) and pd.notna(least) and chance < least:
        return f"Its p_answerable is {min(chance, least - 0.01):.2f}, and it needs {least:g} (answer_check.least)."
    sigma, needed = query["sigma"], settings.get("sigma.n", float("nan"))
    is_gated = settings.get("sigma.enabled") and pd.notna(sigma) and pd.notna(needed)
    if query["status"] != "abstained" or not is_gated or sigma >= needed:
        return None
    measure = "The question's σ" if profile_traits(settings).gate_judges_questions else "The best passage's z"
    shown = min(sigma, needed - 0.01)  # a near miss is never rounded up to the threshold itself
    return f"{measure} is {shown:.2f}, and the σ gate needs {needed:g} (sigma.n)."


def built_in_scores(query: Row, settings: Row) -> list[str]:
    """Each as its name and value, such as `EM 1`."""
    # A gate that judges passages has no significance or p-value for the question, only those of its best passage.
    renamed = {} if profile_traits(settings).gate_judges_questions else {"sigma": "best passage's z", "p_value": ""}
    titles = {
        name: renamed.get(name, column.title or name)
        for name, column in declared("queries").items()
        if column.in_explain and column.is_metric and pd.notna(query[name])
    }
    scores = (f"{_within_sentence(title)} {as_text(query[name])}" for name, title in titles.items() if title)
    return [score.replace(", $ ", " $") for score in scores]  # a heading names the unit, and a price opens with it


def user_scores(query: Row) -> list[str]:
    built_in = declared("queries")
    return [
        f"{name} {as_text(value)}"
        for name, value in query.items()
        if name not in built_in and isinstance(value, Real) and pd.notna(value)
    ]


def as_list(values: Any) -> list[Any]:
    return [] if values is None else list(values)


def as_text(value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.3g}" if isinstance(value, float) else plain(value)


def _within_sentence(title: str) -> str:
    """`Context recall` loses its capital, and `EM` and `ΔR` keep theirs."""
    return re.sub(r"^[A-Z](?=[a-z])", lambda capital: capital[0].lower(), title)
