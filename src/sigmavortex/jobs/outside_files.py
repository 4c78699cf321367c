"""The files that a system's `from` names, and the settings that follow from what they hold."""

from pathlib import Path

from sigmavortex.datasets.outputs.rankings import DEEPEST
from sigmavortex.datasets.outputs.reading import OUTPUT_FIELDS, OutputFile
from sigmavortex.datasets.spec import locate
from sigmavortex.errors import InputError, unknown
from sigmavortex.hashing import content_hash, fingerprint
from sigmavortex.jobs.job import Job, SystemEntry
from sigmavortex.settings.base import flatten
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.outside import Outside
from sigmavortex.settings.prompt import Prompt
from sigmavortex.settings.stages import Tve

# All that a job's settings can change in a system whose answers are given: how they are measured.
_MEASURING = ("faithfulness", "nli", "judge", "grader")
_MEASURING_PROMPTS = ("prompt.extract", "prompt.refusal", "prompt.grading", "prompt.support")


def files_of(job: Job, entry: SystemEntry) -> dict[str, Path]:
    """By data set."""
    assert entry.source is not None
    names = [spec.name for spec in job.datasets]
    given = entry.source if isinstance(entry.source, dict) else dict.fromkeys(names, entry.source)
    if lacking := [name for name in names if name not in given]:
        raise InputError(f"The `from` of system {entry.name!r} names no file for data set {lacking[0]!r}.")
    return {name: locate(Path(given[name]), job.folder) for name in names}


def describe(job: Job, entry: SystemEntry) -> Outside:
    """A system takes the file's answers if it has any, unless a `base` says what is to read its rankings."""
    if misspelt := [field for field in entry.columns if field not in OUTPUT_FIELDS]:
        raise unknown("field", misspelt[0], OUTPUT_FIELDS)
    if job.variants or job.foreign:
        raise InputError(f"System {entry.name!r} was run elsewhere, on the original questions only. Set variants=[].")
    files = files_of(job, entry)
    kinds = {_kind(path, entry.columns) for path in set(files.values())}
    if len(kinds) > 1:
        raise InputError(f"The files of system {entry.name!r} must all hold the same: answers, rankings or both.")
    [(has_rankings, has_answers)] = kinds
    given = entry.source.values() if isinstance(entry.source, dict) else [str(entry.source)]
    return Outside(
        path=", ".join(given),
        digest=fingerprint(list(map(content_hash, files.values())), entry.columns),
        takes_rankings=has_rankings or bool(entry.base),
        takes_answers=has_answers and not entry.base,
    )


def check_only_measures(entry: SystemEntry) -> None:
    for layer in (entry.set, *(entry.sweep or ())):
        for name in flatten(layer):
            if not any(f"{name}.".startswith(f"{kept}.") for kept in (*_MEASURING, *_MEASURING_PROMPTS, "plugins")):
                raise InputError(
                    f"The answers of system {entry.name!r} are given, so `{name}` cannot change them. Remove it. "
                    "`prompt.extract`, the grader, `faithfulness` and metrics apply."
                )


def with_outside(settings: Settings, outside: Outside) -> Settings:
    if not outside.is_complete:
        return settings.model_copy(update={"outside": outside})
    plain = Settings(reader=None, retriever="dense" if outside.takes_rankings else "none", tve=Tve(pool=DEEPEST))
    kept = {name: getattr(settings, name) for name in _MEASURING}
    # Given answers are scored as they are, unless the job names a rule.
    rules = {"extract", "refusal"} & settings.prompt.model_fields_set
    outside = outside.model_copy(update={"extracts": bool(rules) if outside.system else "extract" in rules})
    names = {"grading", "support", *rules, *(("extract", "refusal") if outside.extracts else ())}
    as_given = Prompt(extract=None, refusal=None) if outside.system else Prompt(extract=None)
    prompt = as_given.model_copy(update=settings.prompt.model_dump(include=names))
    return plain.model_copy(update=kept | {"prompt": prompt, "plugins": settings.metric_plugins, "outside": outside})


def _kind(path: Path, columns: dict[str, str | None]) -> tuple[bool, bool]:
    """Whether the file holds rankings, and whether it holds answers."""
    if not path.is_file():
        raise InputError(
            f"`from` takes a file, or the folder of one run for all data sets, and {path} is neither. FlashRAG's "
            "file is intermediate_data.json."
        )
    file = OutputFile(path, columns)
    return file.has_rankings, file.has_answers
