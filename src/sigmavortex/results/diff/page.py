"""A diff as one HTML page that needs no server and no other file.

The list of questions is plain JSON. All the rest is in compressed chunks, which the page unpacks when one is opened.
"""

import base64
import gzip
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from importlib.resources import files
from itertools import islice
from typing import Any

import jinja2
import pyarrow.compute as pc

from sigmavortex.results.diff.questions import Diff, Side
from sigmavortex.results.diff.terminal import introduction, totals_as_text
from sigmavortex.results.explain.outcome import (
    FATE_WORDS,
    as_list,
    built_in_scores,
    gold_fates,
    refusal_reason,
    user_scores,
)
from sigmavortex.results.explain.steps import steps_of
from sigmavortex.results.report.render import csv
from sigmavortex.results.stored.column_type import is_numeric
from sigmavortex.results.stored.columns import declared
from sigmavortex.results.stored.derived_files import DIFF_FOLDER, replacing_files, write_file
from sigmavortex.results.stored.file_names import FileNames
from sigmavortex.results.stored.judgments import judgments_met
from sigmavortex.storage import Location

_QUESTIONS_PER_CHUNK = 50
_TOP_CANDIDATES = 10
_KEY = ["dataset", "query_id"]

# By data set and question id.
_ByQuestion = dict[tuple[str, str], list[dict[str, Any]]]


def write_diff(diff: Diff, out: Location | None = None) -> Location:
    """Write the page, and a CSV file of the same name beside it. `out` is an HTML file, or else a folder."""
    name = FileNames().take(" vs ".join(side.label for side in diff.sides))
    questions = diff.questions.assign(gold_answers=diff.questions["gold_answers"].map(" | ".join, na_action="ignore"))
    page, table = _render(diff).encode(), csv.render(questions, diff.run.warnings).encode()
    if out is None:
        with replacing_files(diff.run.location, "diff", covers=lambda _: False) as written:
            written.write(f"{DIFF_FOLDER}/{name}.csv", table)
            return written.write(f"{DIFF_FOLDER}/{name}.html", page)
    if out.name.endswith(".html"):
        out, name = out.parent, out.name.removesuffix(".html")
    write_file(out, f"{name}.csv", table)
    return write_file(out, f"{name}.html", page)


def _render(diff: Diff) -> str:
    template, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.html.jinja", "page.js"))
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment.from_string(template).render(
        labels=[side.label for side in diff.sides],
        warnings=diff.run.warnings,
        introduction=introduction(diff).replace("`", ""),
        totals=totals_as_text(diff),
        listing=_listing(diff),
        chunks=_chunks(diff),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _listing(diff: Diff) -> dict[str, Any]:
    """What the page filters and lists."""
    outcomes = {1: f"{diff.sides[0].label} wins", -1: f"{diff.sides[1].label} wins", 0: "Tie"}
    questions = []
    for place, (query, win) in enumerate(zip(diff.sides[0].rows, diff.wins, strict=True)):
        is_zero = win == 0 and diff.sides[0].scores[place] == 0
        questions.append(
            {
                "dataset": query["dataset"],
                "id": query["query_id"],
                "text": query["question"] or "",
                "type": query["question_type"],
                "gold": as_list(query["gold_answers"]),
                "outcome": "Tie at 0" if is_zero else outcomes.get(win, "Not scored"),
                "winner": {1: "a", -1: "b"}.get(win, ""),
                "scores": [diff.metric.format(side.scores[place]) for side in diff.sides],
                "answers": [side.rows[place]["answer"] for side in diff.sides],
                "losses": [side.losses[place] for side in diff.sides],
            }
        )
    return {
        "labels": [side.label for side in diff.sides],
        "metric": diff.metric.title or diff.metric.name,
        "fateWords": list(FATE_WORDS.items()),
        "questionsPerChunk": _QUESTIONS_PER_CHUNK,
        "questions": questions,
    }


def _chunks(diff: Diff) -> Iterator[str]:
    """Each holds, for some questions, both systems' details and the passages that those name."""
    passages = diff.run.read("passages", ["passage_id", "title", "text"]).fillna("")
    texts = dict(zip(passages["passage_id"], zip(passages["title"], passages["text"], strict=True), strict=True))
    titles = {passage_id: title for passage_id, (title, _) in texts.items()}
    source_ids = {dataset: diff.run.source_ids(dataset) for dataset in diff.datasets}
    details = zip(diff.sides[0].rows, *(_details(diff, side, titles) for side in diff.sides), strict=True)
    for _ in range(0, len(diff.wins), _QUESTIONS_PER_CHUNK):
        chunk = []
        for query, *systems in islice(details, _QUESTIONS_PER_CHUNK):
            named = list(dict.fromkeys(key for system in systems for key in _passage_ids(system)))
            gold_ids = [key for key, met in zip(named, judgments_met(query, named, titles), strict=True) if met]
            shown = [[key, *texts[key], source_ids[query["dataset"]].get(key)] for key in named if key in texts]
            chunk.append({"systems": systems, "passages": shown, "goldIds": gold_ids})
        yield base64.b64encode(gzip.compress(json.dumps(chunk, ensure_ascii=False).encode(), 4, mtime=0)).decode()


def _details(diff: Diff, side: Side, titles: dict[str, str]) -> Iterator[dict[str, Any]]:
    settings = diff.run.configs.loc[side.config_id].to_dict()
    chosen = {"config_id": side.config_id, "variant": diff.variant, "dataset": diff.datasets}
    candidates, stages = _candidates(diff, chosen)
    steps = _steps(diff, side, chosen)
    for query in side.rows:
        key = query["dataset"], query["query_id"]
        ranked = enumerate(as_list(query["ranked_ids"])[:_TOP_CANDIDATES], 1)
        gold = gold_fates(query, titles, {row["rank"]: row["passage_id"] for row in candidates.get(key, [])})
        yield {name: query[name] for name in ("status", "error", "answer", "reply")} | {
            "scores": built_in_scores(query, settings) + user_scores(query),
            "refusal": refusal_reason(query, settings),
            "gold": [judgment._asdict() | {"outcome": judgment.outcome} for judgment in gold],
            "context": None if query["context_ids"] is None else list(query["context_ids"]),
            "candidates": candidates.get(key) or [{"rank": rank, "passage_id": name} for rank, name in ranked],
            "stages": stages.get(key, []),
            "steps": steps.get(key, []),
        }


def _steps(diff: Diff, side: Side, chosen: dict[str, Any]) -> _ByQuestion:
    """They are made batch by batch, since an agent's traces repeat its dialogue for every turn."""
    queries, steps = {(row["dataset"], row["query_id"]): row for row in side.rows}, {}
    for batch in diff.run.batches("traces", **chosen):
        traces: _ByQuestion = defaultdict(list)
        _add_rows(traces, batch.sort_by("step").to_pylist())
        for key in traces.keys() & queries.keys():
            steps[key] = [step._asdict() for step in steps_of(queries[key], traces[key])]
    return steps


def _candidates(diff: Diff, chosen: dict[str, Any]) -> tuple[_ByQuestion, _ByQuestion]:
    """The best-ranked, the gold and the kept candidates, and how many candidates each stage dropped."""
    built_in = declared("candidates")
    scores = {name: built_in[name].title or name for name in built_in if name == "cos_sem" or built_in[name].in_explain}
    fields = diff.run.schema("candidates")
    scores |= {field.name: field.name for field in fields if field.name not in built_in and is_numeric(field.type)}
    about = [*_KEY, "rank", "passage_id", "dropped_by"]
    is_gold = pc.coalesce(pc.field("is_gold"), pc.scalar(False))
    is_leading = (pc.field("rank") <= _TOP_CANDIDATES) | is_gold | pc.field("position").is_valid()
    leading: _ByQuestion = defaultdict(list)
    stages: _ByQuestion = defaultdict(list)
    for batch in diff.run.batches("candidates", [*about, "is_gold", "position", *scores], **chosen):
        rows = batch.filter(is_leading).sort_by("rank").select([*about, *scores]).to_pylist()
        for row in rows:
            values = {title: row.pop(name) for name, title in scores.items()}
            row["scores"] = ", ".join(f"{title} {value:.3g}" for title, value in values.items() if value is not None)
        _add_rows(leading, rows)
        counts = batch.group_by([*_KEY, "dropped_by"]).aggregate(
            [("rank", "count"), ("rank", "max"), ("is_gold", "sum")]
        )
        # Dropped candidates are ranked by how long they lasted, which gives the stages' order.
        _add_rows(stages, counts.sort_by([("rank_max", "descending")]).to_pylist())
    return leading, stages


def _add_rows(by_question: _ByQuestion, rows: list[dict[str, Any]]) -> None:
    for row in rows:
        by_question[row.pop("dataset"), row.pop("query_id")].append(row)


def _passage_ids(system: dict[str, Any]) -> Iterator[str]:
    yield from system["context"] or ()
    yield from (row["passage_id"] for row in (*system["gold"], *system["candidates"]))
    yield from (passage_id for step in system["steps"] for passage_id in step["passage_ids"] + step["dropped_ids"])
