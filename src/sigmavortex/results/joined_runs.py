"""Several runs read as one, so that their systems can stand in one table and be paired by question."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sigmavortex.results.grid import QUESTION_KEY
from sigmavortex.results.stored.configurations import typed
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.results.stored.run_record import DatasetRecord


class JoinedRuns(RunFolder):
    """It has the tables `configs` and `queries`, which is all that scores and paired tests need.

    Two questions are the same if their data set, text and gold answers are, whatever their ids and the corpus. A
    system whose name an earlier run has is followed by its run's title, and so is a data set with another scorer.
    """

    def __init__(self, runs: Mapping[str, RunFolder]) -> None:
        """`runs` are by title."""
        self.runs, first = runs, next(iter(runs.values()))
        self.location = first.location
        self.metrics = {name: metric for run in runs.values() for name, metric in run.metrics.items()}
        self.user_metrics = list(dict.fromkeys(name for run in runs.values() for name in run.user_metrics))
        # By the joined name of a data set, and then by the title of a run that has it: that run's record of it.
        self.datasets: dict[str, dict[str, DatasetRecord]] = {}
        # By title, the joined name of each of the run's data sets.
        self._dataset_names = {title: self._join_datasets(title, run) for title, run in runs.items()}
        job: dict[str, Any] = first.record.job | {"systems": [], "datasets": []}
        configs: list[pd.DataFrame] = []
        for title, run in runs.items():
            taken = {system for earlier in configs for system in earlier["system"]}
            names = {name: f"{name} ({title})" if name in taken else name for name in run.configs["system"]}
            configs.append(_renamed(run.configs, title, names))
            entries = [entry for entry in run.record.job.get("systems", []) if entry["name"] in names]
            job["systems"] += [
                entry | {"name": names[entry["name"]], "base": entry.get("base") or entry["name"]} for entry in entries
            ]
            job["datasets"] += run.record.job.get("datasets", [])
        self.configs = pd.concat(configs)
        status = "finished" if all(run.finished for run in runs.values()) else "running"
        datasets = {name: next(iter(records.values())) for name, records in self.datasets.items()}
        self.record = first.record.model_copy(update={"job": job, "status": status, "datasets": datasets})

    def _join_datasets(self, title: str, run: RunFolder) -> dict[str, str]:
        names = {}
        for name, record in run.record.datasets.items():
            earlier = next(iter(self.datasets.get(name, {}).values()), record)
            if earlier.scorer != record.scorer:
                names[name] = f"{name} ({record.scorer} scorer)"
            elif earlier.scorer_code != record.scorer_code:
                names[name] = f"{name} (edited scorer {record.scorer_code:.6})"
            else:
                names[name] = name
            self.datasets.setdefault(names[name], {})[title] = record
        return names

    @cached_property
    def _question_keys(self) -> dict[str, pd.DataFrame]:
        return {title: _question_keys(run, self._dataset_names[title]) for title, run in self.runs.items()}

    def schema(self, table: str) -> pa.Schema:
        return next(iter(self.runs.values())).schema(table)

    def batches(self, table: str, columns: Sequence[str] | None = None, **equal: Any) -> Iterator[pa.Table]:
        assert table == "queries" and columns and not equal
        for title, run in self.runs.items():
            for batch in run.batches(table, columns):
                if "config_id" in columns:
                    stored = batch.select([*QUESTION_KEY, "config_id"]).to_pandas()
                    joined = self._question_keys[title].reindex(pd.MultiIndex.from_frame(stored[QUESTION_KEY]))
                    for name, values in joined.assign(config_id=(f"{title}/" + stored["config_id"]).to_numpy()).items():
                        batch = batch.set_column(batch.column_names.index(name), name, pa.array(values, pa.string()))
                yield batch

    def shared(self, questions: pd.DataFrame) -> np.ndarray:
        """For each of a grid's questions, whether every run that has its data set has it."""
        keys = pd.concat(self._question_keys.values()).reset_index("variant").reset_index(drop=True)
        runs_with_it = keys.value_counts(QUESTION_KEY).reindex(pd.MultiIndex.from_frame(questions[QUESTION_KEY]))
        return runs_with_it.to_numpy() == questions["dataset"].map(lambda name: len(self.datasets[name])).to_numpy()


def by_title(runs: Sequence[RunFolder]) -> dict[str, RunFolder]:
    """By the folders' names, since two runs of one job have the same `name`. They are numbered where those agree."""
    names = [run.location.name for run in runs]
    titles = [f"{name} {number}" if names.count(name) > 1 else name for number, name in enumerate(names, 1)]
    return dict(zip(titles, runs, strict=True))


def with_joined(runs: Sequence[RunFolder]) -> list[RunFolder]:
    """What a report is about: one run, or several runs joined and then each alone."""
    return [JoinedRuns(by_title(runs)), *runs] if len(runs) > 1 else list(runs)


def namesakes(configs: pd.DataFrame) -> pd.Series:
    """For joined configurations of later runs, the id of the first run's that has the same label, if there is one."""
    names = configs[["own_system", "system", "label"]].values
    labels = pd.Series([typed(own + label.removeprefix(system)) for own, system, label in names], configs.index)
    in_first = configs["run"] == configs["run"].iloc[0]
    return labels[~in_first].map({label: key for key, label in labels[in_first].items()}).dropna()


def _renamed(configs: pd.DataFrame, title: str, names: dict[str, str]) -> pd.DataFrame:
    """The rows keep their run's title under `run`, and their system's name in it under `own_system`."""
    labels = [names[system] + label.removeprefix(system) for system, label in configs[["system", "label"]].values]
    renamed = configs.copy().assign(
        run=title,
        own_system=configs["system"],
        system=configs["system"].map(names),
        label=labels,
        baseline_id=None,
    )
    return renamed.set_axis(f"{title}/" + configs.index)


def _question_keys(run: RunFolder, dataset_names: dict[str, str]) -> pd.DataFrame:
    """Indexed by a question's stored key: its joined `dataset` and `query_id`."""
    batches = run.batches("queries", [*QUESTION_KEY, "question", "gold_answers"])
    frames = [batch.to_pandas().drop_duplicates(QUESTION_KEY) for batch in batches]
    rows = (
        pd.concat(frames or [run.read("queries")])
        .drop_duplicates(QUESTION_KEY)
        .sort_values(QUESTION_KEY, ignore_index=True)
    )
    answers = [repr(() if gold is None else sorted(gold)) for gold in rows["gold_answers"]]
    content = rows["question"].fillna(rows["query_id"]) + pd.Series(answers, rows.index, "str")
    # A data set may ask one question twice.
    repeat = content.groupby([rows["variant"], rows["dataset"], content]).cumcount().astype(str)
    joined = pd.DataFrame({"dataset": rows["dataset"].map(dataset_names), "query_id": content + repeat})
    return joined.set_axis(pd.MultiIndex.from_frame(rows[QUESTION_KEY]))
