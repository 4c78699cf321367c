"""A run's folder while it is written: whose it is, what it already holds, and its `run.json`."""

import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sigmavortex import __version__
from sigmavortex.errors import InputError
from sigmavortex.jobs.calibration import Calibration
from sigmavortex.jobs.configs import configs_table
from sigmavortex.jobs.executor import Resources
from sigmavortex.jobs.plan import Plan
from sigmavortex.results import schemas
from sigmavortex.stages.sigma import floor_key
from sigmavortex.storage import Location

_PACKAGES = ("ray", "numpy", "pyarrow", "faiss-cpu", "torch", "transformers", "sentence-transformers", "spacy")
_ENGINES = ("onnxruntime", "ctranslate2", "lightgbm")
_DERIVED = ("summary", "figures", "tables", "report.html")
_OURS = ("queries", "candidates", "passages", "configs", "noise", "exceedance", *_DERIVED)


class Output:
    def __init__(self, location: Location, plan: Plan, resources: Resources, command: str | None) -> None:
        """Claims the folder, or refuses one that holds anything but this same run."""
        self.location, self._plan = location, plan
        earlier = earlier_record(location)
        if earlier and earlier.get("identity") != plan.identity:
            raise InputError(
                f"{location} holds the results of another job, or of other data, models or code. Choose another --out, "
                "or delete that folder. What the two runs share is in the cache."
            )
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
        (self.location / "run.json").write_json(self.record)

    @contextmanager
    def timed(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.record["timings"][f"{phase}_s"] = round(time.perf_counter() - start, 2)

    def finished_parts(self) -> set[str]:
        """The blocks whose parts are all whole and hold no failed row. The rest are removed, to be written again."""
        finished = set()
        others = [self.location / name for name in ("candidates", "exceedance")]
        for part in (self.location / "queries").children():
            try:
                if not pc.any(pc.equal(part.read_table()["status"], "failed")).as_py():
                    for file in (folder / part.name for folder in others):
                        if file.exists():
                            file.read_table()
                    finished.add(part.name)
            except (OSError, pa.ArrowException):
                part.remove()
        return finished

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
