"""A run's folder while it is written: whose it is, what it already holds, and its `run.json`."""

import platform
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib import metadata
from itertools import compress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from sigmavortex import __version__
from sigmavortex.errors import InputError
from sigmavortex.executors.executor import Resources
from sigmavortex.jobs.configs import configs_table
from sigmavortex.jobs.plan import Plan
from sigmavortex.results import schemas
from sigmavortex.running.calibration import Calibration
from sigmavortex.running.tasks import BlockTask
from sigmavortex.stages.paper.sigma import floor_key
from sigmavortex.storage import PARTIAL, Location

_PACKAGES = ("ray", "numpy", "pyarrow", "faiss-cpu", "torch", "transformers", "sentence-transformers", "spacy")
_ENGINES = ("onnxruntime", "ctranslate2", "lightgbm")
_DERIVED = ("summary", "figures", "tables", "report.html")
_BY_BLOCK = ("queries", "candidates", "exceedance")
_LOCK = ".lock"
_OURS = (*_BY_BLOCK, "passages", "configs", "noise", *_DERIVED)


@contextmanager
def claimed(location: Location, plan: Plan) -> Iterator[None]:
    """Refuses a folder that holds anything but this same run, or that a live run is writing to."""
    _check_owner(location, plan)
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
        for table in (folder, *(folder / name for name in _OURS)):
            for leftover in table.glob(f".{'[0-9a-f]' * 32}{PARTIAL}"):
                leftover.unlink(missing_ok=True)
        yield
        with suppress(OSError):
            (folder / _LOCK).unlink()
    finally:
        lock.release()


def _check_owner(location: Location, plan: Plan) -> None:
    if (earlier := earlier_record(location)) and earlier.get("identity") != plan.identity:
        raise InputError(
            f"{location} holds the results of another job, or of other data, models or code. Choose another --out, "
            "or delete that folder. What the two runs share is in the cache."
        )


class Output:
    def __init__(self, location: Location, plan: Plan, resources: Resources, command: str | None) -> None:
        """For a folder that is `claimed`."""
        self.location, self._plan = location, plan
        self.record: dict[str, Any] = {
            "format_version": schemas.FORMAT_VERSION,
            "name": plan.job.name,
            "status": "running",
            "identity": plan.identity,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "command": command,
            "job": plan.job.model_dump(mode="json", exclude={"folder"}),
            "versions": {"sigmavortex": __version__, "python": platform.python_version()}
            | {name: metadata.version(name) for name in (*_PACKAGES, *_ENGINES)},
            "models": {model.label: model.identity() | {"gpus": model.gpus} for model in plan.models},
            "datasets": {
                each.name: {
                    "fingerprint": each.fingerprint,
                    "scorer": each.scorer,
                    "questions": len(each.questions),
                    "gold_match": each.gold_match,
                    "notes": dict(each.notes),
                }
                for each in plan.datasets
            },
            "hardware": {"system": platform.platform(), "processor": platform.machine()} | resources._asdict(),
            "timings": {},
            "calls": {},
            "rows": plan.rows,
            "failed": 0,
            "notes": list(plan.notes),
        }
        self.save()
        (location / "configs" / "part-0.parquet").write_table(configs_table(plan.configs))

    def save(self) -> None:
        _check_owner(self.location, self._plan)
        (self.location / "run.json").write_json(self.record)

    @contextmanager
    def timed(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.record["timings"][f"{phase}_s"] = round(time.perf_counter() - start, 2)

    def unfinished(self, tasks: Iterable[BlockTask]) -> list[BlockTask]:
        """Those with a part that is absent or damaged, or with a failed row. What they wrote is removed."""
        written = {part for table in _BY_BLOCK for part in (self.location / table).children()}
        waiting = []
        for task in tasks:
            parts = [self.location / table / task.part for table in _BY_BLOCK]
            wanted = [True, task.candidates, any(config.id in task.curves for config in task.configs)]
            if not all(part in written and _is_sound(part) for part in compress(parts, wanted)):
                waiting.append(task)
                for part in written.intersection(parts):
                    part.remove()
        return waiting

    def drop_derived(self) -> None:
        """Whatever was made from rows that are about to change."""
        for name in _DERIVED:
            (self.location / name).remove()

    def write_noise(self, calibrations: dict[str, Calibration]) -> None:
        rows = []
        for dataset, calibration in calibrations.items():
            unwritten = dict(calibration.cosines)
            for config in self._plan.configs:
                if config.settings.encodes and (floor := calibration.values.get(key := floor_key(config.settings))):
                    rows.append(
                        {"dataset": dataset, "config_id": config.id, "cosines": unwritten.pop(key, None)}
                        | floor._asdict()
                    )
        (self.location / "noise" / "part-0.parquet").write_table(pa.Table.from_pylist(rows, schemas.NOISE))


def _is_sound(part: Location) -> bool:
    data = part.read_bytes()  # apart, so that a store's hiccup is never taken for damage
    try:
        table = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read(use_threads=False)
    except (OSError, pa.ArrowException):
        return False
    return "status" not in table.column_names or not pc.any(pc.equal(table["status"], "failed")).as_py()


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
