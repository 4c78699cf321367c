"""One question's way through the stages, in the terminal."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sigmavortex.errors import InputError, unknown
from sigmavortex.results import views
from sigmavortex.results.explain.outcome import as_text, built_in_scores, gold_fates, refusal_reason, user_scores
from sigmavortex.results.explain.steps import TracedStep, steps_of
from sigmavortex.results.stored.column_type import is_numeric
from sigmavortex.results.stored.columns import declared
from sigmavortex.results.stored.configurations import is_outside
from sigmavortex.results.stored.profiles import profile_traits
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.results.stored.schemas import VARIANTS
from sigmavortex.terminal import plain

_MOST_IN_FULL = 4
_MOST_LISTED = 50
_TOP_CANDIDATES = 8
_MOST_CHARACTERS = 240
# Columns that are set left and may wrap.
_PROSE = ("passage_id", "sentence", "label", "answer", "text", "outcome")
# Columns of `queries` that a table heads with their symbol.
_SYMBOLS = ("sigma", "delta_r")


def explain_question(
    run: RunFolder,
    query_id: str,
    console: Console,
    systems: Sequence[str] = (),
    datasets: Sequence[str] = (),
    variants: Sequence[str] = (),
) -> None:
    """A system goes by its name or a configuration's label. Without `variants`, the question as it was asked."""
    for warning in run.warnings:
        console.print(Text(warning, style="bold red"))
    rows = find_rows(run, query_id, systems, datasets, variants)
    for _, question_rows in rows.groupby(["dataset", "variant"], sort=False):
        first = question_rows.iloc[0]
        _print_line(console, f"{first['dataset']}, {first['variant']}", first["question"], "bold")
        if first["gold_answers"] is not None and len(first["gold_answers"]):
            _print_line(console, "Gold answers", " | ".join(first["gold_answers"]))
        if len(rows) > 1:
            _print_table(console, "", _outcomes(run, question_rows[:_MOST_LISTED]), {})
    if len(rows) > max(_MOST_IN_FULL, len(systems)):
        console.print(Text(f"{len(rows):,} rows match. To see one's stages, choose it with --system NAME_OR_LABEL."))
        return
    keys = {name: rows[name].tolist() for name in ("dataset", "config_id", "variant")}
    candidates = run.read("candidates", query_id=query_id, **keys).sort_values("rank")
    id_lists = [ids for name in ("ranked_ids", "context_ids", "gold_ids") for ids in rows[name].dropna()]
    traces = run.read("traces", query_id=query_id, **keys).sort_values("step")
    id_lists += [candidates["passage_id"], *traces["passage_ids"].dropna()]
    id_lists += [judgment["passage_ids"] for judgments in rows["judgments"].dropna() for judgment in judgments]
    passage_ids = [passage_id for ids in id_lists for passage_id in ids]
    passages = run.read("passages", passage_id=passage_ids).set_index("passage_id")
    for query in rows.to_dict("records"):
        console.rule(Text(plain(f"{query['label']} · {query['dataset']}")))
        key = [query[name] for name in keys]
        scored, steps = (table[(table[list(keys)] == key).all(axis="columns")] for table in (candidates, traces))
        settings = run.configs.loc[query["config_id"]].to_dict()
        with_source_ids = passages.assign(source_id=passages.index.map(run.source_ids(query["dataset"])))
        print_explanation(console, query, scored, with_source_ids, settings, steps)


def find_rows(
    run: RunFolder, query_id: str, systems: Sequence[str], datasets: Sequence[str], variants: Sequence[str]
) -> pd.DataFrame:
    """The question's rows of `queries` in the job's order, each with its configuration's `label`."""
    config_ids, dataset = run.select(*systems).index.tolist(), run.select_datasets(*datasets)
    rows = run.read("queries", query_id=query_id, dataset=dataset, config_id=config_ids)
    if rows.empty:
        other_ids = next(run.batches("queries", ["query_id"], dataset=dataset), None)
        example = f" Its ids look like {other_ids[0][0].as_py()!r}." if other_ids else ""
        raise InputError(" ".join([f"{run.location} has no row for question {query_id!r}.{example}", *run.warnings]))
    present = [name for name in VARIANTS if (rows["variant"] == name).any()]
    if lacking := [name for name in variants if name not in present]:
        raise unknown("variant of this question", lacking[0], present)
    rows = rows[rows["variant"].isin(variants or present[:1])].assign(label=rows["config_id"].map(run.configs["label"]))
    return rows.sort_values("config_id", key=run.configs.index.get_indexer, kind="stable")


def print_explanation(
    console: Console,
    query: views.Row,
    candidates: pd.DataFrame,
    passages: pd.DataFrame,
    settings: views.Row,
    traces: pd.DataFrame,
) -> None:
    """One row's outcome and views. `passages` has `title`, `text` and perhaps `source_id`, indexed by passage id."""
    titles = passages["title"].where(passages["title"].str.len() > 0, passages["text"].str[:40]).to_dict()
    source_ids = passages.get("source_id", {})
    _print_outcome(console, query, settings)
    gold = gold_fates(query, titles, dict(zip(candidates["rank"], candidates["passage_id"], strict=True)))
    if any(judgment.fate or judgment.rank for judgment in gold):
        fates = pd.DataFrame(gold).astype({"rank": "Int64"})
        names = {judgment.passage_id: judgment.name for judgment in gold} | titles
        fates = fates.assign(corpus_id=fates["passage_id"].map(source_ids), outcome=[each.outcome for each in gold])
        _print_table(console, "Gold passages", fates[["passage_id", "corpus_id", "rank", "outcome"]], names)
    if not candidates.empty:
        _print_stages(console, query, candidates, titles, settings)
    elif query["ranked_ids"] is not None and len(query["ranked_ids"]):
        best = pd.DataFrame(enumerate(query["ranked_ids"][:_TOP_CANDIDATES], 1), columns=["rank", "passage_id"])
        best["corpus_id"] = best["passage_id"].map(source_ids)
        _print_table(console, "The best-ranked candidates. The run stored no scores for them", best, titles)
    texts = passages["text"].reindex([] if query["context_ids"] is None else list(query["context_ids"]))
    texts = texts.where(texts.str.len() <= _MOST_CHARACTERS, texts.str[:_MOST_CHARACTERS] + "…")
    context = pd.DataFrame({"passage_id": texts.index, "corpus_id": texts.index.map(source_ids), "text": texts})
    _print_table(console, "Context, in order", context, titles)
    _print_table(console, "Token budget", views.token_budget(query, settings), titles)
    _print_table(console, "FV: support by sentence", views.sentence_support(query, settings), titles)
    _print_table(console, "The reader's citations", views.citations(query, passages), titles)
    trace_rows = traces.astype(object).where(traces.notna(), None).to_dict("records")
    _print_steps(console, steps_of(query, trace_rows), titles)


def _print_steps(console: Console, steps: list[TracedStep], titles: Mapping[str, str]) -> None:
    def named(passage_ids: Sequence[str]) -> str:
        return "; ".join(titles.get(passage_id, passage_id) for passage_id in passage_ids)

    if steps:
        console.print(Text("\nSearches and reader calls, in order. The table `traces` has each prompt whole", "bold"))
    for step in steps:
        text, is_sent = step.text, step.kind in ("prompt", "message")
        if is_sent and len(text) > _MOST_CHARACTERS:  # a prompt's end says what is asked
            text = f"…{text[-_MOST_CHARACTERS:]}" if step.kind == "prompt" else f"{text[:_MOST_CHARACTERS]}…"
        if step.kind == "sample":
            console.line()
        style = "dim" if is_sent or step.kind == "reasoning" else ""
        _print_line(console, step.heading, text.replace("\n", " ⏎ ") if is_sent else text, style)
        if step.kind == "search":
            _print_line(
                console, "  kept" if step.dropped_ids else "  found", named(step.passage_ids) or "nothing", "dim"
            )
        elif step.passage_ids:
            _print_line(console, "  holding", named(step.passage_ids), "dim")
        if step.dropped_ids:
            _print_line(console, "  best of the dropped", named(step.dropped_ids[:_TOP_CANDIDATES]), "dim")


def _outcomes(run: RunFolder, rows: pd.DataFrame) -> pd.DataFrame:
    """A line for each row. What its `sigma` measures depends on its profile."""
    is_question_sigma = [profile_traits(run.configs.loc[key]).gate_judges_questions for key in rows["config_id"]]
    sigmas = {"sigma": rows["sigma"].where(is_question_sigma), "best_z": rows["sigma"].mask(is_question_sigma)}
    return rows[["label", "status", "answer", "f1", "context_recall"]].assign(**sigmas)


def _print_outcome(console: Console, query: views.Row, settings: views.Row) -> None:
    fallback = ", with SDC's fallback context" if query["sdc_fallback"] is True else ""
    _print_line(console, "Status", query["status"] + fallback)
    if reason := refusal_reason(query, settings):
        _print_line(console, "Why", reason)
    if is_outside(settings):
        _print_line(console, "Made elsewhere, and read from", settings["outside.path"])
    for name, column in declared("queries").items():
        if column.in_explain and not is_numeric(column.type) and pd.notna(query[name]):
            _print_line(console, column.title or name, query[name])
    if scores := built_in_scores(query, settings):
        _print_line(console, "Scores", ", ".join(scores))
    if scores := user_scores(query):
        _print_line(console, "Metrics of methods and plug-ins", ", ".join(scores))
    if pd.notna(query["esr"]) and profile_traits(settings).has_published_scores:
        _print_line(console, "The context by its ESR", views.esr_condition(query["esr"]))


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
    counts = views.stage_counts(candidates).replace({"stage": {"pool": "search"}})
    _print_table(console, "Candidates left after each stage", counts, titles)
    _print_table(console, "The best-ranked and the gold candidates", overview, titles)
    numbers = leading.select_dtypes("number").dropna(axis="columns", how="all")
    if plugin_scores := [name for name in numbers if name not in built_in]:
        scored = leading[["rank", "passage_id", *plugin_scores]]
        _print_table(console, "The job's own scores of those candidates", scored, titles, _candidate_heading)
    has_published_scores = profile_traits(settings).has_published_scores
    if has_published_scores:
        _print_table(console, "TVE: score by arm", views.score_by_arm(leading, settings), titles)
    _print_table(console, "SDC: drift categories", views.drift_categories(candidates), titles)
    _print_table(console, "CPG: purge history and ESR curve", views.purge_history(candidates, query), titles)
    if has_published_scores:
        factors = views.phi_breakdown(candidates, settings)
        _print_table(console, "RFG: Φ and its factors", factors[:_TOP_CANDIDATES], titles)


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
        table.add_row(*(Text(as_text(value)) for value in row))
    console.print(Text(f"\n{title}" if title else "", "bold"), table, sep="\n")
