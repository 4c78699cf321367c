"""A job, as its file and the command line give it."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, field_validator, model_validator

from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.settings.base import Count, Group
from sigmavortex.settings.configuration import MODEL_ROLES

# A kind of ablation, or the changes that make each of some named variants of a system.
Ablation = str | dict[str, dict[str, Any]]
_KINDS_OF_ABLATION = ("cumulative", "leave_one_out")
# The name of an entry that has none: it stands for a stored run's configurations, each under its own label.
EVERY_SYSTEM = "*"


def listed(value: Any) -> list[Any]:
    """One value may stand for a list of one."""
    return [] if value is None else value if isinstance(value, list) else [value]


class Variation(Group):
    """What a job, or one of its systems, changes and varies."""

    set: dict[str, Any] = {}
    # Several mappings are several grids, run one after another.
    sweep: list[dict[str, Any]] | None = None
    ablation: list[Ablation] | None = None

    @field_validator("sweep", "ablation", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return None if value is None else listed(value)

    @field_validator("ablation", mode="before")
    @classmethod
    def _kinds_or_named_changes(cls, value: Any) -> Any:
        for entry in listed(value):
            is_named = isinstance(entry, dict) and all(each and isinstance(each, dict) for each in entry.values())
            if not (is_named or entry in _KINDS_OF_ABLATION):
                raise ValueError("should be cumulative, leave_one_out, or named changes as in {one turn: {top_k: 1}}")
            if is_named and (taken := entry.keys() & {"full", "baseline"}):
                raise ValueError(f"cannot call a variant {taken.pop()!r}, which is the name of an ablation's first row")
        return value

    @field_validator("set", mode="before")
    @classmethod
    def _empty_is_nothing(cls, value: Any) -> Any:
        return {} if value is None else value


class SystemEntry(Variation):
    model_config = ConfigDict(serialize_by_alias=True)

    name: Annotated[str, Field(min_length=1, max_length=100)]
    # The built-in system or YAML file that it starts from. None: the one of that name.
    base: str | None = None
    # A stored run, or the output of a system that was run elsewhere: one file, or one for each data set.
    source: Annotated[str | dict[str, str] | None, Field(alias="from")] = None
    # The file's columns, or which of the run's systems it is.
    columns: dict[str, str | None] = {}
    system: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, value: Any) -> Any:
        if isinstance(value, str) and value.endswith((".yaml", ".yml")):
            return {"name": Path(value).stem, "base": value}
        if isinstance(value, dict) and "from" in value:
            return {"name": EVERY_SYSTEM} | value
        return {"name": value} if isinstance(value, str) else value


class IndexOptions(Group):
    # An index that `sigmavortex index` built. None: one in the cache, built when first needed.
    path: str | None = None
    shard_size: Count = 100_000
    shards: Annotated[int, Field(ge=1, le=10_000)] | None = None
    # The share of every GPU that exact search books. 0: it runs on the CPU. None: on GPUs where the vectors fit.
    gpus: Annotated[float, Field(ge=0, le=1)] | None = None
    # Vectors that take more are searched through compact codes. None: a share of the memory that the run may use.
    memory_gb: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None


class Job(Variation):
    name: str = "job"
    # Empty: those of the stored runs, where the job has no other systems.
    datasets: list[DatasetSpec] = []
    systems: Annotated[list[SystemEntry], Field(min_length=1)] = [SystemEntry(name="naive"), SystemEntry(name="paper")]
    # The system that paired tests compare the others with. None: `naive`, or else the first.
    baseline: str | None = None
    variants: list[Literal["gold_removed", "foreign"]] = []
    # Where foreign questions come from. Empty: the job's other data sets.
    foreign: list[DatasetSpec] = []
    # From the file's top-level `encoder`, `reader` and so on.
    models: dict[str, Any] = {}
    # Stages, a retriever or metrics of the user's own, for every system.
    plugins: dict[str, Any] = {}
    # Whether to write the `candidates` table. None: unless there is a sweep or an ablation.
    candidates: bool | None = None
    # Whether to write the `traces` table. None: for methods always, and for other systems as `candidates` is.
    traces: bool | None = None
    # Whether to count every passage over each z, for σ curves with no cap on the window. It scores the whole corpus.
    curves: bool = False
    report: bool = True
    index: IndexOptions = IndexOptions()
    # Questions per task. None: 32 with a reader, otherwise 128.
    block_size: Annotated[int, Field(ge=1, le=4096)] | None = None
    # What relative paths are relative to.
    folder: Path = Path()

    @model_validator(mode="before")
    @classmethod
    def _gather_models(cls, job: Any) -> Any:
        if not isinstance(job, dict):
            return job
        models = {role: job[role] for role in (*MODEL_ROLES, "retriever") if role in job}
        rest = {key: value for key, value in job.items() if key not in models}
        return rest | {"models": dict(job.get("models") or {}) | models}

    @field_validator("datasets", "systems", "variants", "foreign", mode="before")
    @classmethod
    def _a_list(cls, value: Any) -> Any:
        return listed(value)
