"""`run.json`, the record of a run."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from sigmavortex.errors import InputError
from sigmavortex.results.stored.schemas import FORMAT_VERSION
from sigmavortex.storage import Location


class _Record(BaseModel):
    """Keys that another release wrote are kept, and keys that it did not write have defaults."""

    model_config = ConfigDict(extra="allow", validate_assignment=True)


class DatasetRecord(_Record):
    fingerprint: str = ""
    # Of the passages that the questions search. Unlike `fingerprint`, it does not change with `limit` or `sample`.
    corpus_fingerprint: str | None = None
    scorer: str = ""
    # The hash of its source, if the scorer is the user's own.
    scorer_code: str | None = None
    questions: int | None = None
    # `passage` or `document`, or None for a data set without gold.
    gold_match: str | None = None
    # The commit that was read, for a data set from the hub.
    revision: str | None = None
    # How often each kind of oddity was met in the data.
    notes: dict[str, int] = {}
    passages: int | None = None
    shards: int | None = None
    # By search settings: the share of exact search's top 10 that the approximate index finds.
    search_recall: dict[str, float] = {}

    @property
    def notes_in_words(self) -> str:
        words = {kind: kind.replace("_", " ").replace("without gold", "without gold passages") for kind in self.notes}
        return "; ".join(f"{words[kind]}: {count:,}" for kind, count in self.notes.items())


class CallCounts(_Record):
    asked: int = 0
    # The calls that neither the cache nor sharing saved.
    computed: int = 0


class RunRecord(_Record):
    format_version: int = FORMAT_VERSION
    name: str = ""
    # `running` or `finished`.
    status: str = "running"
    # Two runs with one identity can fill one folder.
    identity: str | None = None
    started: str | None = None
    command: str | None = None
    job: dict[str, Any] = {}
    versions: dict[str, str] = {}
    # By the model's label, as `calls` is.
    models: dict[str, dict[str, Any]] = {}
    datasets: dict[str, DatasetRecord] = {}
    hardware: dict[str, Any] = {}
    # The seconds that each phase took.
    timings: dict[str, float] = {}
    calls: dict[str, CallCounts] = {}
    # The rows that `queries` has once the run is finished, and how many of them failed.
    rows: int | None = None
    failed: int = 0
    # Why the first of them failed.
    first_failure: str | None = None
    notes: list[str] = []
    # The rows that an earlier attempt had written.
    resumed_rows: int = 0
    # How many parts each table had when the run finished, from `RunFolder.count_parts`.
    parts: dict[str, int] = {}

    @property
    def finished(self) -> bool:
        return self.status == "finished"

    @classmethod
    def read(cls, folder: Location) -> Self:
        file = folder / "run.json"
        try:
            stored = file.read_json()
            version = int(stored["format_version"])
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{folder} is not a run folder: it has no run.json.") from None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{file} cannot be read as the record of a run: {error!r}") from error
        if version > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade sigmavortex."
            )
        try:
            return cls.model_validate(stored)
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            raise InputError(f"{file} cannot be read as the record of a run. `{key}`: {problem['msg']}.") from error

    def write(self, folder: Location) -> None:
        (folder / "run.json").write_json(self.model_dump(mode="json"))
