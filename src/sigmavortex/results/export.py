"""A run's rankings as TREC files, and its answers in each data set's official prediction format."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import quote

import pandas as pd

from sigmavortex.errors import InputError
from sigmavortex.records import Judgment
from sigmavortex.results.stored.derived_files import replacing_files
from sigmavortex.results.stored.file_names import FileNames
from sigmavortex.results.stored.judgments import judgments_of
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.results.trajectories import trajectory_lines
from sigmavortex.storage import Location

SUPPORT_NOTE = (
    "Only answers are predicted. Sentence-level support, supporting paragraphs and evidence triples are left empty, "
    "so ignore the official scorers' support and joint scores. An abstained or failed question has an empty answer."
)
TREC_NOTE = "Score the TREC runs with `trec_eval -c`, so that a question with no ranking counts as 0."
_COLUMNS = ["config_id", "variant", "query_id", "question", "status", "answer", "gold_ids", "judgments", "ranked_ids"]
_VARIANTS = ["original", "unanswerable"]
_ROWS_AT_ONCE = 200_000
# The formats have no room for a remark, so the files' names carry it.
_UNFINISHED = ".unfinished"


class _File(NamedTuple):
    folder: str
    # The configuration's label as it stands in a file's name. The qrels have none.
    tag: str
    suffix: str
    text: str


def export_run(
    run: RunFolder, out: Location, systems: Sequence[str] = (), datasets: Sequence[str] = (), trajectories: bool = False
) -> list[Location]:
    """Write `trec/` and `predictions/`, or else `trajectories/`, for the data sets' own questions.

    They replace an earlier export of the same data sets and configurations, and leave that of any others alone.
    """
    tags = run.select(*systems)["label"].map(FileNames().take)
    dataset_names = FileNames()
    prefixes = {name: dataset_names.take(name) for name in run.select_datasets(*datasets)}
    stems = {_stem(prefix, tag) for prefix in prefixes.values() for tag in ("", *tags)}

    def is_covered(name: str) -> bool:
        is_same_kind = name.startswith("trajectories/") == trajectories
        return is_same_kind and PurePosixPath(name).stem.removesuffix(_UNFINISHED) in stems

    state = "" if run.finished else _UNFINISHED
    with replacing_files(out, "export", is_covered) as files:
        return [
            files.write(f"{file.folder}/{_stem(prefix, file.tag)}{state}.{file.suffix}", file.text.encode())
            for name, prefix in prefixes.items()
            for file in (_trajectory_files if trajectories else _dataset_files)(run, name, tags)
        ]


def _stem(dataset_prefix: str, tag: str) -> str:
    return f"{dataset_prefix}.{tag}" if tag else dataset_prefix


def _trajectory_files(run: RunFolder, dataset: str, tags: pd.Series) -> Iterator[_File]:
    for config_id, tag in tags.items():
        if text := "".join(trajectory_lines(run, dataset, str(config_id), _VARIANTS)):
            yield _File("trajectories", tag, "jsonl", text)


def _dataset_files(run: RunFolder, dataset: str, tags: pd.Series) -> Iterator[_File]:
    """`tags` is indexed by the ids of the configurations to export."""
    record = run.record.datasets[dataset]
    names = run.titles if record.gold_match == "document" else run.source_ids(dataset)
    gold_by_question: dict[str, list[Judgment]] = {}
    is_recut = "chunk_words" in run.configs and run.configs["chunk_words"].nunique(dropna=False) > 1
    configs_at_once = max(1, _ROWS_AT_ONCE // (record.questions or 1000))
    for start in range(0, len(tags), configs_at_once):
        chosen = tags.index[start : start + configs_at_once].tolist()
        queries = run.read("queries", _COLUMNS, dataset=dataset, config_id=chosen, variant=_VARIANTS)
        for config_id, rows in queries.groupby("config_id", sort=False):
            tag, original = tags[config_id], rows[rows["variant"] == "original"]
            own_gold = {row["query_id"]: _named(judgments_of(row), names) for row in original.to_dict("records")}
            for query_id, judgments in own_gold.items():
                first = gold_by_question.setdefault(query_id, judgments)
                if is_recut and {each.name for each in first} != {each.name for each in judgments}:
                    raise InputError(
                        f"The gold of {dataset!r} is other chunks at each `chunk_words`, so the sizes cannot share "
                        "qrels. Export each to a folder of its own, with --system and --out."
                    )
            if ranking := "".join(_run_lines(original, tag, names, own_gold)):
                yield _File("trec", tag, "run", ranking)
            if rows["answer"].notna().any():
                suffix, text = _PREDICTION_FORMATS.get(record.scorer, _squad)(rows.fillna({"answer": ""}))
                yield _File("predictions", tag, suffix, text)
    if qrels := "".join(_qrels_lines(gold_by_question)):
        yield _File("trec", "", "qrels", qrels)


def _named(judgments: list[Judgment], names: dict[str, str]) -> list[Judgment]:
    """Where the labels gave no name, the corpus's own id takes the place of the passage's."""
    return [judgment._replace(name=names.get(judgment.name) or judgment.name) for judgment in judgments]


def _run_lines(
    rows: pd.DataFrame, tag: str, names: dict[str, str], gold_by_question: dict[str, list[Judgment]]
) -> Iterator[str]:
    """Passages of one name, such as a document's chunks, are ranked once, at the place of the first."""
    for query_id, passage_ids in rows.set_index("query_id")["ranked_ids"].dropna().items():
        # A corpus may hold one text under several ids, of which the labels chose one.
        judged = {key: judgment.name for judgment in gold_by_question[query_id] for key in judgment.passage_ids}
        ranked = list(dict.fromkeys(judged.get(key) or names.get(key) or key for key in passage_ids))
        # trec_eval sorts by score and ignores the rank, so the score is the rank turned round.
        for rank, name in enumerate(ranked, 1):
            yield f"{_trec_field(query_id)} Q0 {_trec_field(name)} {rank} {len(ranked) + 1 - rank} {tag}\n"


def _qrels_lines(gold_by_question: dict[str, list[Judgment]]) -> Iterator[str]:
    for query_id, judgments in gold_by_question.items():
        for name, grade in {judgment.name: judgment.grade for judgment in judgments}.items():
            yield f"{_trec_field(query_id)} 0 {_trec_field(name)} {grade:g}\n"


def _trec_field(name: str) -> str:
    """TREC's fields end at white space, so that is percent-encoded."""
    return re.sub(r"[\s%\x00-\x1f]", lambda match: quote(match[0]), name)


def _answers(rows: pd.DataFrame) -> dict[str, str]:
    return dict(zip(rows["query_id"], rows["answer"], strict=True))


def _json_lines(records: Iterable[dict[str, Any]]) -> tuple[str, str]:
    return "jsonl", "".join(json.dumps(record) + "\n" for record in records)


def _hotpotqa(rows: pd.DataFrame, unpredicted_keys: tuple[str, ...] = ("sp",)) -> tuple[str, str]:
    empty_lists: dict[str, list[Any]] = {query_id: [] for query_id in rows["query_id"]}
    return "json", json.dumps({"answer": _answers(rows)} | dict.fromkeys(unpredicted_keys, empty_lists))


def _musique(rows: pd.DataFrame) -> tuple[str, str]:
    return _json_lines(
        {
            "id": re.sub(r"#\d+$", "", row.query_id),  # MuSiQue-Full has each id twice, and a run numbers the second
            "predicted_answer": row.answer,
            "predicted_support_idxs": [],
            "predicted_answerable": row.status == "answered",
        }
        for row in rows.itertuples()
    )


def _nq(rows: pd.DataFrame) -> tuple[str, str]:
    return _json_lines({"question": row.question, "prediction": row.answer} for row in rows.itertuples())


def _squad(rows: pd.DataFrame) -> tuple[str, str]:
    return "json", json.dumps(_answers(rows))


# By scorer: the function that gives a file's suffix and text.
_PREDICTION_FORMATS: dict[str, Callable[[pd.DataFrame], tuple[str, str]]] = {
    "hotpotqa": _hotpotqa,
    "2wiki": lambda rows: _hotpotqa(rows, ("sp", "evidence")),
    "musique": _musique,
    "nq": _nq,
}
