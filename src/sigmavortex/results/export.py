"""A run's rankings as TREC files, and its answers in each data set's official prediction format."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote

import pandas as pd

from sigmavortex.results.file_names import FileNames
from sigmavortex.results.run_folder import RunFolder
from sigmavortex.storage import Location

SUPPORT_NOTE = (
    "Only answers are predicted. Sentence-level support, supporting paragraphs and evidence triples are left empty, "
    "so ignore the official scorers' support and joint scores. An abstained or failed question has an empty answer."
)
TREC_NOTE = "Score the TREC runs with `trec_eval -c`, so that a question with no ranking counts as 0."
_COLUMNS = ["config_id", "variant", "query_id", "question", "status", "answer", "gold_match", "gold_ids", "ranked_ids"]
_ROWS_AT_ONCE = 200_000


def export_run(run: RunFolder, out: Location, system: str | None = None, dataset: str | None = None) -> list[Location]:
    """Write `trec/` and `predictions/` for the data sets' own questions, and return the files."""
    configs = run.select(system, dataset)
    names = FileNames()
    configs = configs.assign(tag=configs["label"].map(FileNames().take))
    # The formats have no room for a remark, so the names carry it.
    state = "" if run.finished else ".unfinished"
    written = []
    for name, about in run.info["datasets"].items():
        if dataset not in (None, name):
            continue
        stem = names.take(name)
        for folder, tag, suffix, text in _files(run, name, about, configs):
            file = f"{stem}.{tag}" if tag else stem
            written.append(out / folder / f"{file}{state}.{suffix}")
            written[-1].write_bytes(text.encode())
    return written


def _files(
    run: RunFolder, dataset: str, about: dict[str, Any], configs: pd.DataFrame
) -> Iterator[tuple[str, str, str, str]]:
    titles = run.titles if about.get("gold_match") == "document" else {}
    gold: dict[str, list[str]] = {}
    step = max(1, _ROWS_AT_ONCE // (about.get("questions") or 1000))
    for start in range(0, len(configs), step):
        chosen = configs.index[start : start + step].tolist()
        found = run.read("queries", _COLUMNS, dataset=dataset, config_id=chosen, variant=["original", "unanswerable"])
        for config_id, rows in found.groupby("config_id", sort=False):
            tag, original = configs.loc[config_id, "tag"], rows[rows["variant"] == "original"]
            gold |= original.set_index("query_id")["gold_ids"].dropna().to_dict()
            if ranking := "".join(_run_lines(original, tag, titles)):
                yield "trec", tag, "run", ranking
            if rows["answer"].notna().any():
                suffix, text = _PREDICTIONS.get(about["scorer"], _squad)(rows.fillna({"answer": ""}))
                yield "predictions", tag, suffix, text
    if qrels := "".join(f"{_token(query)} 0 {_token(each)} 1\n" for query, ids in gold.items() for each in ids):
        yield "trec", "", "qrels", qrels


def _run_lines(rows: pd.DataFrame, tag: str, titles: dict[str, str]) -> Iterator[str]:
    for query, ids in rows.set_index("query_id")["ranked_ids"].dropna().items():
        ranked = list(dict.fromkeys(titles.get(each) or each for each in ids))
        # trec_eval sorts by score and ignores the rank, so the score is the rank turned round.
        for rank, each in enumerate(ranked, 1):
            yield f"{_token(query)} Q0 {_token(each)} {rank} {len(ranked) + 1 - rank} {tag}\n"


def _token(name: str) -> str:
    """TREC's fields end at white space, so that is percent-encoded."""
    return re.sub(r"[\s%\x00-\x1f]", lambda match: quote(match[0]), name)


def _answers(rows: pd.DataFrame) -> dict[str, str]:
    return dict(zip(rows["query_id"], rows["answer"], strict=True))


def _lines(records: Iterable[dict[str, Any]]) -> tuple[str, str]:
    return "jsonl", "".join(json.dumps(record) + "\n" for record in records)


def _hotpotqa(rows: pd.DataFrame, empty: tuple[str, ...] = ("sp",)) -> tuple[str, str]:
    nothing: dict[str, list[Any]] = {key: [] for key in rows["query_id"]}
    return "json", json.dumps({"answer": _answers(rows)} | dict.fromkeys(empty, nothing))


def _musique(rows: pd.DataFrame) -> tuple[str, str]:
    return _lines(
        {
            "id": re.sub(r"#\d+$", "", row.query_id),  # MuSiQue-Full has each id twice, and a run numbers the second
            "predicted_answer": row.answer,
            "predicted_support_idxs": [],
            "predicted_answerable": row.status == "answered",
        }
        for row in rows.itertuples()
    )


def _nq(rows: pd.DataFrame) -> tuple[str, str]:
    return _lines({"question": row.question, "prediction": row.answer} for row in rows.itertuples())


def _squad(rows: pd.DataFrame) -> tuple[str, str]:
    return "json", json.dumps(_answers(rows))


_PREDICTIONS: dict[str, Callable[[pd.DataFrame], tuple[str, str]]] = {
    "hotpotqa": _hotpotqa,
    "2wiki": lambda rows: _hotpotqa(rows, ("sp", "evidence")),
    "musique": _musique,
    "nq": _nq,
}
