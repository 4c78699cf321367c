"""One question's way through the stages, in the terminal."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sigmavortex.errors import InputError, unknown
from sigmavortex.results import views
from sigmavortex.results.run_folder import RunFolder
from sigmavortex.results.schemas import VARIANTS
from sigmavortex.terminal import plain

_MOST_IN_FULL = 4
_MOST_LISTED = 50
_TOP_CANDIDATES = 8
_FACTS = {
    **{"sigma": "σ", "p_value": "p", "sds": "SDS", "esr": "ESR", "delta_r": "ΔR", "rouge_l": "ROUGE-L", "nli": "NLI"},
    **{"attempts": "attempts", "confidence": "confidence", "em": "EM", "f1": "F1", "context_recall": "context recall"},
}
_HEADINGS = {"passage_id": "passage", "cos_sem": "cosine", "delta_r": "ΔR", "phi": "Φ", "is_gold": "gold", "sigma": "σ"}
_PROSE = ("passage_id", "sentence", "label", "answer", "text")


def explain_question(
    run: RunFolder,
    query_id: str,
    console: Console,
    system: str | None = None,
    dataset: str | None = None,
    variant: str | None = None,
) -> None:
    """`system` is a system's name or a configuration's label. Without `variant`, the question as it was asked."""
    for warning in run.warnings:
        console.print(Text(warning, style="bold red"))
    rows = find_rows(run, query_id, system, dataset, variant)
    for _, same in rows.groupby(["dataset", "variant"], sort=False):
        first = same.iloc[0]
        _say(console, f"{first['dataset']}, {first['variant']}", first["question"], "bold")
        if first["gold_answers"] is not None and len(first["gold_answers"]):
            _say(console, "Gold answers", " | ".join(first["gold_answers"]))
        if len(rows) > 1:
            _show(console, "", same[["label", "status", "answer", "f1", "context_recall", "sigma"]][:_MOST_LISTED], {})
    if len(rows) > _MOST_IN_FULL:
        console.print(Text(f"{len(rows):,} rows match. To see one's stages, choose it with --system NAME_OR_LABEL."))
        return
    queries = rows.to_dict("records")
    keys = {name: rows[name].tolist() for name in ("dataset", "config_id", "variant")}
    candidates = run.read("candidates", query_id=query_id, **keys).sort_values("rank")
    named = [each for name in ("ranked_ids", "context_ids", "gold_ids") for ids in rows[name].dropna() for each in ids]
    passages = run.read("passages", passage_id=[*named, *candidates["passage_id"]]).set_index("passage_id")
    for query in queries:
        console.rule(Text(plain(f"{query['label']} · {query['dataset']}")))
        own = candidates[(candidates[list(keys)] == [query[name] for name in keys]).all(axis="columns")]
        print_explanation(console, query, own, passages, run.configs.loc[query["config_id"]].to_dict())


def print_explanation(
    console: Console, query: views.Row, candidates: pd.DataFrame, passages: pd.DataFrame, settings: views.Row
) -> None:
    """One row's outcome and views. `passages` has `title` and `text`, indexed by passage id."""
    titles = passages["title"].where(passages["title"].str.len() > 0, passages["text"].str[:40]).to_dict()
    _say(console, "Status", query["status"] + ", with SDC's fallback window" * (query["sdc_fallback"] is True))
    for name in ("error", "answer"):
        if pd.notna(query[name]):
            _say(console, name.capitalize(), query[name])
    if facts := [f"{shown} {query[name]:.3g}" for name, shown in _FACTS.items() if pd.notna(query[name])]:
        _say(console, "Scores", ", ".join(facts))
    if pd.notna(query["esr"]) and settings.get("profile") == "paper":
        _say(console, "Window", views.esr_condition(query["esr"]))
    if query["gold_ids"] is not None and query["gold_dropped_by"] is not None:
        fates = pd.DataFrame(
            zip(query["gold_ids"], query["gold_dropped_by"], strict=False), columns=["passage_id", "fate"]
        )
        _show(console, "Gold passages: kept, or the stage that lost them", fates, titles)
    if candidates.empty:
        console.print(Text("No candidates are stored for this row, so the stages' own scores cannot be shown.", "dim"))
    else:
        _show_stages(console, query, candidates, titles, settings)
    context = passages.reindex([] if query["context_ids"] is None else list(query["context_ids"]))
    texts = context["text"].where(context["text"].str.len() <= 240, context["text"].str[:240] + "…")
    _show(console, "Context, in order", pd.DataFrame({"passage_id": context.index, "text": texts}), titles)
    _show(console, "Token budget", views.token_budget(query, settings), titles)
    _show(console, "FV: support by sentence", views.sentence_support(query, settings), titles)
    _show(console, "The reader's citations", views.citations(query, passages), titles)


def _show_stages(
    console: Console, query: views.Row, candidates: pd.DataFrame, titles: Mapping[str, str], settings: views.Row
) -> None:
    best = (candidates["rank"] <= _TOP_CANDIDATES) | candidates["is_gold"].eq(True) | candidates["position"].notna()
    leading = candidates[best].assign(fate=candidates["dropped_by"].fillna("kept"))
    score = "cos_sem" if leading["cos_sem"].notna().any() else "retrieval"
    columns = ["rank", "passage_id", "is_gold", score, "spiral", "z", "sds", "depth", "fate"]
    _show(console, "Candidates left after each stage", views.stage_counts(candidates), titles)
    _show(console, "The best-ranked and the gold candidates", leading[columns], titles)
    # In other profiles these columns hold scores that the published formulas did not make.
    published = settings.get("profile") == "paper"
    if published:
        _show(console, "TVE: score by arm", views.score_by_arm(leading, settings), titles)
    _show(console, "SDC: drift categories", views.drift_categories(candidates), titles)
    _show(console, "CPG: purge history and ESR curve", views.purge_history(candidates, query), titles)
    if published:
        _show(console, "RFG: Φ and its factors", views.phi_breakdown(candidates, settings)[:_TOP_CANDIDATES], titles)


def find_rows(
    run: RunFolder, query_id: str, system: str | None, dataset: str | None, variant: str | None
) -> pd.DataFrame:
    chosen = run.select(system, dataset)
    rows = run.read("queries", query_id=query_id, dataset=dataset, config_id=chosen.index.tolist() if system else None)
    if rows.empty:
        some = next(run.batches("queries", ["query_id"], dataset=dataset), None)
        example = f" Its ids look like {some[0][0].as_py()!r}." if some else ""
        raise InputError(" ".join([f"{run.location} has no row for question {query_id!r}.{example}", *run.warnings]))
    variants = [each for each in VARIANTS if (rows["variant"] == each).any()]
    if variant and variant not in variants:
        raise unknown("variant of this question", variant, variants)
    rows = rows[rows["variant"] == (variant or variants[0])].assign(label=rows["config_id"].map(run.configs["label"]))
    return rows.sort_values("config_id", key=run.configs.index.get_indexer, kind="stable")


def _say(console: Console, heading: str, text: str, style: str = "") -> None:
    console.print(Text.assemble((plain(f"{heading}: "), "bold"), (plain(text), style)))


def _show(console: Console, title: str, rows: pd.DataFrame, titles: Mapping[str, str]) -> None:
    rows = rows.dropna(axis="columns", how="all")
    if rows.empty:
        return
    if "passage_id" in rows:
        rows = rows.assign(passage_id=[titles.get(each, each) for each in rows["passage_id"]])
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, padding=(0, 0, 0, 1), show_edge=False)
    for name in rows:
        heading = _HEADINGS.get(name, name.replace("_", " "))
        table.add_column(
            heading, justify="left" if name in _PROSE else "right", no_wrap=name not in _PROSE, overflow="fold"
        )
    for row in rows.itertuples(index=False):
        table.add_row(*(Text(_text(value)) for value in row))
    console.print(Text(f"\n{title}" if title else "", "bold"), table, sep="\n")


def _text(value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.3g}" if isinstance(value, float) else plain(value)
