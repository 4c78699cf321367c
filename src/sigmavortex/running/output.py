"""A run's folder while it is written: whose it is, what it already holds, and its `run.json`."""

import logging
import platform
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock, Timeout

from sigmavortex import __version__
from sigmavortex.errors import InputError
from sigmavortex.executors.executor import Resources
from sigmavortex.executors.tally import Tally
from sigmavortex.hashing import fingerprint
from sigmavortex.index.folder import IndexFolder
from sigmavortex.jobs.configs import configs_table
from sigmavortex.jobs.outside_outputs import NO_CORPUS
from sigmavortex.jobs.plan import Plan
from sigmavortex.results.stored import columns, parts, schemas
from sigmavortex.results.stored.derived_files import refuse_links
from sigmavortex.results.stored.run_record import CallCounts, DatasetRecord, RunRecord
from sigmavortex.running.calibration import Measurements
from sigmavortex.running.health import Health
from sigmavortex.running.tasks import BLOCK_TABLES
from sigmavortex.stages.paper.sigma import floor_key
from sigmavortex.storage import PARTIAL, Location

_PACKAGES = ("ray", "numpy", "pyarrow", "faiss-cpu", "torch", "transformers", "sentence-transformers", "spacy")
_ENGINES = ("onnxruntime", "ctranslate2", "lightgbm")
_DERIVED = ("summary", "figures", "tables", "report.html")
_LOCK = ".lock"
_OURS = (*BLOCK_TABLES, "passages", "configs", "noise", *_DERIVED)

_log = logging.getLogger(__name__)


@contextmanager
def claimed(location: Location, plan: Plan) -> Iterator[None]:
    """Refuses a folder that holds anything but this same run, or that a live run is writing to.

    A run that stopped before its first row, as one does while a plug-in is being written, is replaced.
    """
    if not _stopped_before_any_row(location):
        _check_owner(location, plan)
    refuse_links(location, columns.TABLES)
    if not location.is_local:  # object stores have no locks, so every `save` checks the owner again
        yield
        return
    folder = Path(location.url)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK, timeout=0)  # the system frees it when its holder dies
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing to {location}. Wait for it, or choose another --out.") from None
    try:
        if _stopped_before_any_row(location) and _is_anothers(location, plan):
            for name in (*columns.TABLES, "run.json"):
                (location / name).remove()
        for table in (folder, *(folder / name for name in _OURS)):
            for leftover in table.glob(f".{'[0-9a-f]' * 32}{PARTIAL}"):
                leftover.unlink(missing_ok=True)
        yield
        with suppress(OSError):
            (folder / _LOCK).unlink()
    finally:
        lock.release()


def _stopped_before_any_row(location: Location) -> bool:
    """Only a lock can tell that it has stopped, so this is never so on an object store."""
    earlier = earlier_record(location) or {}
    is_unfinished = earlier.get("identity") and earlier.get("status") == "running"
    return bool(location.is_local and is_unfinished and not (location / "queries").children())


def _is_anothers(location: Location, plan: Plan) -> bool:
    return (earlier := earlier_record(location)) is not None and earlier.get("identity") != plan.identity


def _check_owner(location: Location, plan: Plan) -> None:
    if not _is_anothers(location, plan):
        return
    versions = (earlier_record(location) or {}).get("versions")
    if isinstance(versions, dict) and (release := versions.get("sigmavortex", __version__)) != __version__:
        raise InputError(
            f"{location} holds a run of release {release}, whose cached model calls this release may have to make "
            "again. Choose another --out. To score its replies without those calls, name it in a system's `from`."
        )
    raise InputError(
        f"{location} holds the results of another job, or of other data, models or code. Choose another --out, "
        "or delete that folder. What the two runs share is in the cache."
    )


class RunOutput:
    def __init__(self, location: Location, plan: Plan, resources: Resources, command: str | None) -> None:
        """For a folder that is `claimed`. The timings of earlier attempts at the run are added to."""
        self.location, self._plan = location, plan
        earlier = RunRecord.model_validate(earlier_record(location) or {})
        self.record = RunRecord(
            name=plan.job.name,
            identity=plan.identity,
            started=earlier.started or datetime.now(UTC).isoformat(timespec="seconds"),
            command=command,
            job=plan.job.model_dump(mode="json", exclude={"folder"}),
            versions={"sigmavortex": __version__, "python": platform.python_version()}
            | {name: metadata.version(name) for name in (*_PACKAGES, *_ENGINES)},
            models={
                plan.model_labels[model.key]: model.loaded_identity() | {"gpus": model.gpus} for model in plan.models
            },
            datasets={
                dataset.name: DatasetRecord(
                    fingerprint=dataset.fingerprint,
                    corpus_fingerprint=dataset.stored_corpus
                    if plan.only_rescores
                    else fingerprint(dataset.corpus_fingerprint, dataset.per_question),
                    scorer=dataset.scorer,
                    scorer_code=plan.scorer_hashes.get(dataset.name),
                    questions=len(dataset.questions),
                    gold_match=dataset.gold_match,
                    revision=dataset.revision,
                    notes=dict(dataset.notes),
                )
                for dataset in plan.datasets
            },
            hardware={"system": platform.platform(), "processor": platform.machine()} | resources._asdict(),
            timings=dict(earlier.timings),
            rows=plan.rows,
            notes=[*plan.notes, *(f"{data.name}: {caveat}" for data in plan.datasets for caveat in data.caveats)],
        )
        self._earlier = earlier
        _log.info("Run %s, of %d rows, in %s.", plan.identity[:8], plan.rows, location)
        for model in plan.models:
            about = model.revision, model.precision, model.code, model.kind, model.key[:24]
            _log.info("The %s: revision %s, precision %s, code %s, cached as %s-%s.", model.label, *about)
        self._noise_rows: list[dict[str, Any]] = []
        self.save()
        (location / "configs" / "part-0.parquet").write_table(configs_table(plan.configs))

    def save(self) -> None:
        _check_owner(self.location, self._plan)
        self.record.write(self.location)

    @contextmanager
    def timed(self, phase: str) -> Iterator[None]:
        start, name = time.perf_counter(), f"{phase}_s"
        yield
        self.record.timings[name] = round(self.record.timings.get(name, 0) + time.perf_counter() - start, 2)
        _log.info("The phase `%s` took %.2f s.", phase, time.perf_counter() - start)

    def describe_corpora(
        self, cut: Plan, folders: Mapping[str, IndexFolder], measured: Mapping[str, Measurements], notes: list[str]
    ) -> None:
        """Once for each size of chunks. The record of a data set is that of the first, and notes name their size."""
        size = cut.configs[0].settings.chunk_words
        for dataset in cut.datasets:
            name, folder = dataset.name, folders[dataset.name]
            about = DatasetRecord() if size in self._plan.recut else self.record.datasets[name]
            if folder.corpus != NO_CORPUS.fingerprint:
                about.passages, about.shards = folder.size, len(folder.shards)
            about.search_recall, about.notes = measured[name].search_recall, dataset.notes | dict(folder.notes)
            place = f"{name} at chunk_words={size}" if size and self._plan.recut else name
            self.record.notes += [f"{place}: {folder.size:,} passages."] if self._plan.recut else []
            if about.notes:
                self.record.notes.append(f"{place}: {about.notes_in_words}.")
            self.record.notes += [f"{place}: {note}" for note in measured[name].notes]
        self.record.notes += notes
        self._write_noise(cut, measured)
        self.save()

    def describe_outcome(self, health: Health, tally: Tally) -> None:
        self.record.failed = health.total("failed")
        self.record.first_failure = self._first_failure() if self.record.failed else None
        self.record.notes += health.notes()
        calls = {
            label: CallCounts(asked=tally.asked[key], computed=tally.computed[key])
            for key, label in sorted(self._plan.model_labels.items(), key=lambda labelled: labelled[1])
            if tally.asked[key]
        }
        if self._earlier.finished and self.record.resumed_rows == self.record.rows:  # nothing was left to do
            calls, self.record.timings = self._earlier.calls, dict(self._earlier.timings)
        self.record.calls = calls
        for label, counts in calls.items():
            _log.info("The %s computed %d of the %d calls that were asked of it.", label, counts.computed, counts.asked)

    def _first_failure(self) -> str:
        queries = parts.listed(self.location / "queries")
        groups = (rows for part in queries for rows in parts.row_groups(part, ["status", "error"]))
        return next(str(row["error"]) for rows in groups for row in rows.to_pylist() if row["status"] == "failed")

    def _write_noise(self, cut: Plan, measured: Mapping[str, Measurements]) -> None:
        rows = self._noise_rows
        for dataset in self.record.datasets:
            calibrations, unwritten = measured[dataset].calibrations, dict(measured[dataset].cosines)
            for config in cut.configs:
                key = floor_key(config.settings)
                if config.recipe.all_settings.encodes and (floor := calibrations.get(key)):
                    about = {"dataset": dataset, "config_id": config.id, "cosines": unwritten.pop(key, None)}
                    rows.append(about | floor._asdict())
        (self.location / "noise" / "part-0.parquet").write_table(pa.Table.from_pylist(rows, schemas.NOISE))


def earlier_record(location: Location) -> dict[str, Any] | None:
    """The `run.json` in the folder, if any. Raises where a run would overwrite files that are not a run's."""
    if location.fs.isfile(location.url):
        raise InputError(f"{location} is a file. --out takes a folder.")
    names = [child.name for child in location.children()]
    if "run.json" not in names:
        if taken := [name for name in names if name in _OURS]:
            raise InputError(f"{location} already holds `{taken[0]}`, but no run. Choose another --out.")
        return None
    try:
        return dict((location / "run.json").read_json()) or {"identity": None}
    except (ValueError, TypeError):
        raise InputError(f"{location / 'run.json'} is not the record of a run. Choose another --out.") from None
