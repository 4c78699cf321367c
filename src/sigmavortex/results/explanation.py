"""One question's way through the stages, in the terminal."""

import re
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sigmavortex.errors import InputError, unknown
from sigmavortex.results import views
from sigmavortex.results.column_type import is_numeric
from sigmavortex.results.columns import declared
from sigmavortex.results.judgments import judgments_of
from sigmavortex.results.profiles import profile_traits
from sigmavortex.results.run_folder import RunFolder
from sigmavortex.results.schemas import VARIANTS
from sigmavortex.terminal import plain

_MOST_IN_FULL = 4
_MOST_LISTED = 50
_TOP_CANDIDATES = 8
_MOST_CHARACTERS = 240
# Columns that are set left and may wrap.
_PROSE = ("passage_id", "sentence", "label", "answer", "text")
# Columns of `queries` that a table heads with their symbol.
_SYMBOLS = ("sigma", "delta_r")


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
    for _, question_rows in rows.groupby(["dataset", "variant"], sort=False):
        first = question_rows.iloc[0]
        _print_line(console, f"{first['dataset']}, {first['variant']}", first["question"], "bold")
        if first["gold_answers"] is not None and len(first["gold_answers"]):
            _print_line(console, "Gold answers", " | ".join(first["gold_answers"]))
        if len(rows) > 1:
            outcomes = question_rows[["label", "status", "answer", "f1", "context_recall", "sigma"]]
            _print_table(console, "", outcomes[:_MOST_LISTED], {})
    if len(rows) > _MOST_IN_FULL:
        console.print(Text(f"{len(rows):,} rows match. To see one's stages, choose it with --system NAME_OR_LABEL."))
        return
    keys = {name: rows[name].tolist() for name in ("dataset", "config_id", "variant")}
    candidates = run.read("candidates", query_id=query_id, **keys).sort_values("rank")
    id_lists = [ids for name in ("ranked_ids", "context_ids", "gold_ids") for ids in rows[name].dropna()]
    traces = run.read("traces", query_id=query_id, **keys).sort_values("step")
    id_lists += [candidates["passage_id"], *traces["passage_ids"]]
    passage_ids = [passage_id for ids in id_lists for passage_id in ids]
    passages = run.read("passages", passage_id=passage_ids).set_index("passage_id")
    for query in rows.to_dict("records"):
        console.rule(Text(plain(f"{query['label']} · {query['dataset']}")))
        key = [query[name] for name in keys]
        scored, steps = (table[(table[list(keys)] == key).all(axis="columns")] for table in (candidates, traces))
        settings = run.configs.loc[query["config_id"]].to_dict()
        print_explanation(console, query, scored, passages, settings, steps)


def find_rows(
    run: RunFolder, query_id: str, system: str | None, dataset: str | None, variant: str | None
) -> pd.DataFrame:
    """The question's rows of `queries` in the job's order, each with its configuration's `label`."""
    chosen = run.select(system, dataset)
    rows = run.read("queries", query_id=query_id, dataset=dataset, config_id=chosen.index.tolist() if system else None)
    if rows.empty:
        other_ids = next(run.batches("queries", ["query_id"], dataset=dataset), None)
        example = f" Its ids look like {other_ids[0][0].as_py()!r}." if other_ids else ""
        raise InputError(" ".join([f"{run.location} has no row for question {query_id!r}.{example}", *run.warnings]))
    variants = [name for name in VARIANTS if (rows["variant"] == name).any()]
    if variant and variant not in variants:
        raise unknown("variant of this question", variant, variants)
    rows = rows[rows["variant"] == (variant or variants[0])].assign(label=rows["config_id"].map(run.configs["label"]))
    return rows.sort_values("config_id", key=run.configs.index.get_indexer, kind="stable")


def print_explanation(
    console: Console,
    query: views.Row,
    candidates: pd.DataFrame,
    passages: pd.DataFrame,
    settings: views.Row,
    traces: pd.DataFrame,
) -> None:
    """One row's outcome and views. `passages` has `title` and `text`, indexed by passage id."""
    titles = passages["title"].where(passages["title"].str.len() > 0, passages["text"].str[:40]).to_dict()
    _print_outcome(console, query, settings)
    if query["gold_ids"] is not None and query["gold_dropped_by"] is not None:
        fates = zip(
            (judgment.passage_ids[0] for judgment in judgments_of(query)), query["gold_dropped_by"], strict=False
        )
        gold = pd.DataFrame(fates, columns=["passage_id", "fate"])
        _print_table(console, "Gold passages: kept, or the stage that lost them", gold, titles)
    if candidates.empty:
        console.print(Text("No candidates are stored for this row, so the stages' own scores cannot be shown.", "dim"))
    else:
        _print_stages(console, query, candidates, titles, settings)
    texts = passages["text"].reindex([] if query["context_ids"] is None else list(query["context_ids"]))
    texts = texts.where(texts.str.len() <= _MOST_CHARACTERS, texts.str[:_MOST_CHARACTERS] + "…")
    _print_table(console, "Context, in order", pd.DataFrame({"passage_id": texts.index, "text": texts}), titles)
    _print_table(console, "Token budget", views.token_budget(query, settings), titles)
    _print_table(console, "FV: support by sentence", views.sentence_support(query, settings), titles)
    _print_table(console, "The reader's citations", views.citations(query, passages), titles)
    _print_traces(console, traces, titles)


def _print_traces(console: Console, traces: pd.DataFrame, titles: Mapping[str, str]) -> None:
    if not traces.empty:
        console.print(Text("\nSearches and reader calls, in order. The table `traces` has each prompt whole", "bold"))
    for trace in traces.itertuples():
        passages = "; ".join(titles.get(passage_id, passage_id) for passage_id in trace.passage_ids)
        if trace.kind == "search":
            _print_line(console, f"{trace.step}. Search", trace.query)
            _print_line(console, "   found", passages or "nothing", "dim")
            continue
        # A prompt's end says what is asked. Its start is an instruction and passages.
        shown = trace.prompt if len(trace.prompt) <= _MOST_CHARACTERS else f"…{trace.prompt[-_MOST_CHARACTERS:]}"
        _print_line(console, f"{trace.step}. Prompt", shown.replace("\n", " ⏎ "), "dim")
        if passages:
            _print_line(console, "   holding", passages, "dim")
        if pd.notna(trace.reasoning):
            _print_line(console, "   reasoning", trace.reasoning, "dim")
        _print_line(console, "   reply, cut off" if trace.truncated is True else "   reply", trace.reply)


def _print_outcome(console: Console, query: views.Row, settings: views.Row) -> None:
    fallback = ", with SDC's fallback window" if query["sdc_fallback"] is True else ""
    _print_line(console, "Status", query["status"] + fallback)
    built_in = declared("queries")
    scores = []
    for name, column in built_in.items():
        if column.in_explain and pd.notna(query[name]):
            if is_numeric(column.type):
                scores.append(f"{_within_sentence(column.title) or name} {_as_text(query[name])}")
            else:
                _print_line(console, column.title or name, query[name])
    if scores:
        _print_line(console, "Scores", ", ".join(scores))
    user_metrics = [
        f"{name} {_as_text(value)}"
        for name, value in query.items()
        if name not in built_in and isinstance(value, Real) and pd.notna(value)
    ]
    if user_metrics:
        _print_line(console, "The job's own metrics", ", ".join(user_metrics))
    if pd.notna(query["esr"]) and profile_traits(settings).has_published_scores:
        _print_line(console, "Window", views.esr_condition(query["esr"]))


def _print_stages(
    console: Console, query: views.Row, candidates: pd.DataFrame, titles: Mapping[str, str], settings: views.Row
) -> None:
    built_in = declared("candidates")
    is_leading = (
        candidates["rank"].le(_TOP_CANDIDATES) | candidates["is_gold"].eq(True) | candidates["position"].notna()
    )
    leading = candidates[is_leading]
    search_score = "cos_sem" if leading["cos_sem"].notna().any() else "retrieval"
    stage_scores = [name for name, column in built_in.items() if column.in_explain]
    overview = leading[["rank", "passage_id", "is_gold", search_score, *stage_scores]]
    overview = overview.assign(fate=leading["dropped_by"].fillna("kept"))
    _print_table(console, "Candidates left after each stage", views.stage_counts(candidates), titles)
    _print_table(console, "The best-ranked and the gold candidates", overview, titles)
    numbers = leading.select_dtypes("number").dropna(axis="columns", how="all")
    if user_scores := [name for name in numbers if name not in built_in]:
        scored = leading[["rank", "passage_id", *user_scores]]
        _print_table(console, "The job's own scores of those candidates", scored, titles, _candidate_heading)
    has_published_scores = profile_traits(settings).has_published_scores
    if has_published_scores:
        _print_table(console, "TVE: score by arm", views.score_by_arm(leading, settings), titles)
    _print_table(console, "SDC: drift categories", views.drift_categories(candidates), titles)
    _print_table(console, "CPG: purge history and ESR curve", views.purge_history(candidates, query), titles)
    if has_published_scores:
        factors = views.phi_breakdown(candidates, settings)
        _print_table(console, "RFG: Φ and its factors", factors[:_TOP_CANDIDATES], titles)


def _within_sentence(title: str) -> str:
    """`Context recall` loses its capital, and `EM` and `ΔR` keep theirs."""
    return re.sub(r"^[A-Z](?=[a-z])", lambda capital: capital[0].lower(), title)


def _candidate_heading(name: str) -> str:
    column = declared("candidates").get(name)
    return column.title if column and column.title else name


def _view_heading(name: str) -> str:
    return declared("queries")[name].title if name in _SYMBOLS else _candidate_heading(name).replace("_", " ")


def _print_line(console: Console, heading: str, text: str, style: str = "") -> None:
    console.print(Text.assemble((plain(f"{heading}: "), "bold"), (plain(text), style)))


def _print_table(
    console: Console,
    title: str,
    rows: pd.DataFrame,
    titles: Mapping[str, str],
    heading_of: Callable[[str], str] = _view_heading,
) -> None:
    """Passages go by their `titles`. A column without a value is left out, and so is a table without one."""
    rows = rows.dropna(axis="columns", how="all")
    if rows.empty:
        return
    if "passage_id" in rows:
        rows = rows.assign(passage_id=[titles.get(passage_id, passage_id) for passage_id in rows["passage_id"]])
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, padding=(0, 0, 0, 1), show_edge=False)
    for name in rows:
        is_prose = name in _PROSE
        heading = Text(plain(heading_of(name)))
        table.add_column(heading, justify="left" if is_prose else "right", no_wrap=not is_prose, overflow="fold")
    for row in rows.itertuples(index=False):
        table.add_row(*(Text(_as_text(value)) for value in row))
    console.print(Text(f"\n{title}" if title else "", "bold"), table, sep="\n")


def _as_text(value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.3g}" if isinstance(value, float) else plain(value)
