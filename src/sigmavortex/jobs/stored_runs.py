"""A stored run as a system: its rows, matched to a job's questions so that its replies can be scored again.

Nothing but the run's folder is read. A job that holds only such systems may also take its questions from there.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from sigmavortex.datasets.corpora.corpus import Corpus
from sigmavortex.datasets.loading import Dataset, chosen, load_dataset
from sigmavortex.datasets.outputs.advice import question_key
from sigmavortex.datasets.scorers import SCORERS
from sigmavortex.datasets.spec import DatasetSpec, locate
from sigmavortex.errors import InputError, unknown
from sigmavortex.hashing import fingerprint
from sigmavortex.jobs.job import EVERY_SYSTEM, Job, SystemEntry
from sigmavortex.recipes.outside import FAITHFULNESS, Outputs
from sigmavortex.records import Output, Passage, Question
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.results.stored.schemas import VARIANTS
from sigmavortex.settings.outside import Outside

# By variant.
Questions = dict[str, list[Question]]

# These are made anew for every row.
_REPLACED = (
    *("dataset", "system", "config_id", "variant", "question", "question_type", "hops", "gold_answers"),
    *("status", "answer", "em", "f1", "accuracy"),
)
# These measure the answer, as users' metrics do, so they hold only while it and its gold stay the same.
_OF_THE_ANSWER = ("judged_correct", *FAITHFULNESS)
_PASSAGE_LISTS = ("ranked_ids", "context_ids", "overflow_ids", "gold_ids")


class StoredRun:
    def __init__(self, place: str | Path) -> None:
        self.folder = RunFolder(place)
        # The ids of the configurations that the job takes.
        self.taken: list[str] = []
        if not self.folder.finished:
            raise InputError(f"{self.folder.location} is an unfinished run. Finish it before it is used as a system.")

    @cached_property
    def rows(self) -> dict[tuple[str, str, str], pa.Table]:
        """Those of the configurations that are `taken`, by configuration, data set and variant. They are read once."""
        table = pa.concat_tables(self.folder.batches("queries", config_id=self.taken), promote_options="permissive")
        keys = table.select(["config_id", "dataset", "variant"]).to_pandas()
        return {key: table.take(places) for key, places in keys.groupby(list(keys)).indices.items()}

    def passages(self, dataset: str, outputs: Sequence[Outputs]) -> Iterator[tuple[Passage, str]]:
        """Those that the rows name, each with the id that the data set's corpus gave it."""
        lists = [each.rows[name] for each in outputs if each.rows is not None for name in _PASSAGE_LISTS]
        chunks = [chunk for column in lists for chunk in pc.list_flatten(column).chunks]
        ids = pa.chunked_array(chunks, pa.string()).unique()
        columns = ["passage_id", "title", "text", "source_id", "source_dataset"]
        for batch in self.folder.batches("passages", columns):
            wanted = batch.filter(pc.is_in(batch["passage_id"], ids))
            for key, title, text, source_id, owner in zip(*wanted.to_pydict().values(), strict=True):
                yield Passage(key, title, text), (source_id or "") if owner in (dataset, None) else ""


class StoredSystem:
    """One configuration of a run."""

    def __init__(self, run: StoredRun, config_id: str, source: str) -> None:
        self.run, self._config_id, self._source = run, config_id, source
        self._config = run.folder.configs.loc[config_id].dropna()
        run.taken.append(config_id)

    @cached_property
    def outside(self) -> Outside:
        record, own = self.run.folder.record, [rows for key, rows in self.run.rows.items() if key[0] == self._config_id]
        return Outside(
            path=self._source,
            # The timings change whenever an attempt at the run has written rows.
            digest=fingerprint(record.identity, record.started, record.timings, self._config_id),
            takes_rankings=True,
            takes_answers=any(rows[name].null_count < len(rows) for rows in own for name in ("em", "answer")),
            system=self._config["label"],
        )

    def name_in_run(self, dataset: str, is_only_one: bool) -> str:
        names = list(self.run.folder.record.datasets)
        if dataset not in names and not (is_only_one and len(names) == 1):
            raise InputError(f"The run {self.outside.path} has no data set {dataset!r}. It has: {', '.join(names)}.")
        return dataset if dataset in names else names[0]

    def rows(self, dataset: str, variant: str) -> pa.Table:
        rows = self.run.rows.get((self._config_id, dataset, variant))
        return self.run.folder.schema("queries").empty_table() if rows is None else rows

    def questions(self, dataset: str, variant: str) -> list[Question]:
        """Without their gold passages, which the rows keep. Only an unanswerable question has a score and no gold."""
        rows = self.rows(dataset, variant).select(
            ["query_id", "question", "gold_answers", "em", "question_type", "hops"]
        )
        return [
            Question(
                name,
                text,
                tuple(answers or ()),
                answerable=variant != "unanswerable" and (bool(answers) or em is None),
                type=kind,
                hops=hops,
            )
            for name, text, answers, em, kind, hops in zip(*rows.to_pydict().values(), strict=True)
        ]

    def outputs(self, dataset: str, variant: str, questions: Sequence[Question], with_contexts: bool) -> Outputs:
        """Raises unless it was asked each of the questions. Beside answers, only measurements need the contexts."""
        rows = self.rows(dataset, variant)
        places = pc.index_in(pa.array([question.id for question in questions]), rows["query_id"])
        if places.null_count:
            raise InputError(
                f"The run {self.outside.path} lacks {places.null_count:,} of the job's {len(questions):,} {variant} "
                f"questions of {dataset!r}. Give the job the run's `limit`, `sample` and `variants`."
            )
        rows = rows if places.to_pylist() == list(range(len(rows))) else rows.take(places)
        for question, text in zip(questions, rows["question"].to_pylist(), strict=True):
            if text != question.text and question_key(text) != question_key(question.text):
                raise InputError(
                    f"Question {question.id!r} of {dataset!r} is {question.text[:80]!r}, and the run "
                    f"{self.outside.path} was asked {text[:80]!r}. Its replies are to other questions."
                )
        said = rows.select(["query_id", "context_ids", "answer", "reply", "citations", "status", "error"])
        if self.outside.takes_answers and not with_contexts:
            said = said.set_column(1, "context_ids", pa.nulls(len(said)))
        by_question = {
            name: Output(tuple(context or ()), answer, error if status == "failed" else None, reply, cited is not None)
            for name, context, answer, reply, cited, status, error in zip(*said.to_pydict().values(), strict=True)
        }
        metrics = [name for name in self.run.folder.user_metrics if f"plugins.{name}.metric" in self._config]
        of_answers = [name for name in (*_OF_THE_ANSWER, *metrics) if rows[name].null_count < len(rows)]
        golds = zip(questions, rows["gold_answers"].to_pylist(), strict=True)
        has_same_gold = all(question.answers == tuple(answers or ()) for question, answers in golds)
        kept = rows.drop_columns([*_REPLACED, *dict.fromkeys((*_OF_THE_ANSWER, *metrics))])
        measured = rows.select(of_answers) if has_same_gold and of_answers else None
        return Outputs(by_question, rows=kept, measurements=measured)


class StoredSystems(NamedTuple):
    """The stored runs of a job."""

    # By the system's name in the job.
    systems: dict[str, StoredSystem]
    # Whether the job has no other systems. It then reads no corpus.
    are_all: bool

    def resolved(self, spec: DatasetSpec, folder: Path) -> DatasetSpec:
        """An entry that does not say where its questions are stays so, and stands for those of the run."""
        if not self.are_all:
            return spec.resolved(folder)
        no_corpus = {"corpus": None, "distractors": (), "gold_match": None, "chunk_words": None}
        if spec.path or spec.hub or spec.card:
            return spec.model_copy(update=no_corpus).resolved(folder).model_copy(update=no_corpus)
        return spec.located(folder) if ":" in (spec.scorer or "") else spec

    def dataset(self, spec: DatasetSpec, is_only_one: bool) -> tuple[Dataset, Questions | None]:
        """For a job with no other systems. The questions by variant are given where they come from the runs."""
        first = next(iter(self.systems.values()))
        name = first.name_in_run(spec.name, is_only_one)
        record = first.run.folder.record.datasets[name]
        corpora = {
            each.run.folder.record.datasets[each.name_in_run(spec.name, is_only_one)].corpus_fingerprint
            for each in self.systems.values()
        }
        corpus = record.corpus_fingerprint if len(corpora) == 1 else None
        if spec.path or spec.hub:
            dataset = load_dataset(spec, needs_corpus=False)
            return replace(dataset, corpus=Corpus(), gold_match=record.gold_match, notes={}, stored_corpus=corpus), None
        scorer = spec.scorer or record.scorer
        if scorer not in SCORERS and ":" not in (spec.scorer or ""):
            if spec.scorer:
                raise unknown("scorer", scorer, SCORERS)
            # A run's folder may come from anyone, so no code that it names is run.
            raise InputError(f"{name!r} was scored by {scorer!r}. List it under `datasets`, with its `scorer`.")
        by_variant = {variant: first.questions(name, variant) for variant in ("original", "unanswerable")}
        own = chosen([question for asked in by_variant.values() for question in asked], spec)
        ids = {question.id for question in own}
        for variant in ("gold_removed", "foreign"):
            held = (each.rows(each.name_in_run(spec.name, is_only_one), variant) for each in self.systems.values())
            by_variant[variant] = first.questions(name, variant) if all(map(len, held)) else []
        by_variant = {
            variant: [question for question in by_variant[variant] if variant == "foreign" or question.id in ids]
            for variant in VARIANTS
        }
        dataset = Dataset(
            spec.name, "run", scorer, own, Corpus(), False, record.gold_match, {}, (), record.revision, corpus
        )
        return dataset, {variant: asked for variant, asked in by_variant.items() if asked}


def open_runs(job: Job) -> tuple[Job, StoredSystems]:
    """The job with an entry for each stored configuration that it takes, and with data sets if it lists none."""
    runs: dict[str | Path, StoredRun] = {}
    entries, systems = [], {}
    for entry in job.systems:
        if (place := _run_folder(entry, job.folder)) is None:
            entries.append(entry)
            continue
        run = runs.get(place) or runs.setdefault(place, StoredRun(place))
        for name, config_id in _chosen_configs(entry, run.folder).items():
            if name in systems:
                raise InputError(f"Two systems are called {name!r}. Give one another `name`, and its `system`.")
            systems[name] = StoredSystem(run, config_id, str(entry.source))
            entries.append(entry.model_copy(update={"name": name, "system": run.folder.configs["label"][config_id]}))
    stored, datasets = StoredSystems(systems, len(systems) == len(entries)), job.datasets
    if not datasets and not stored.are_all:
        raise InputError(
            "The job needs `datasets`. Only one whose systems are all stored runs can take them from there."
        )
    if not datasets:
        datasets = [DatasetSpec(name=name) for name in next(iter(runs.values())).folder.record.datasets]
    return job.model_copy(update={"systems": entries, "datasets": datasets}), stored


def _run_folder(entry: SystemEntry, folder: Path) -> str | Path | None:
    source, place = entry.source, None
    if isinstance(source, str):
        place = source if "://" in source else locate(Path(source), folder)
    if place is None or (isinstance(place, Path) and not (place / "run.json").is_file()):
        if entry.system or entry.name == EVERY_SYSTEM:
            raise InputError(
                "Only a system whose `from` is a run's folder can have a `system`, or go without a `name`."
            )
        return None
    if entry.base or entry.columns:
        raise InputError(
            f"{source} is a run, whose rows are taken as they are, so it has no `base` and no `columns`. To feed its "
            "rankings to another system, name the TREC run that `sigmavortex export` writes."
        )
    return place


def _chosen_configs(entry: SystemEntry, run: RunFolder) -> dict[str, str]:
    """By the name that each gets in the job."""
    labels = run.configs["label"]
    if entry.name == EVERY_SYSTEM:
        labels = run.select(*filter(None, [entry.system]))["label"]
        return dict(zip(labels, labels.index, strict=True))
    if entry.system or (labels == entry.name).any():
        labels = run.select(entry.system or entry.name)["label"]
    if len(labels) > 1:
        raise InputError(
            f"The run {entry.source} has {len(labels):,} configurations that system {entry.name!r} could be. Choose "
            f"one with `system`, or leave out `name` to take them all: {', '.join(map(repr, labels[:20]))}."
        )
    return {entry.name: labels.index[0]}
