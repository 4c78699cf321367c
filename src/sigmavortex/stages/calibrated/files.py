"""The files that a `calibrated` configuration names: its weights and its null questions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

import xxhash

from sigmavortex.datasets.loading import Dataset, load_questions
from sigmavortex.datasets.spec import DatasetSpec, locate
from sigmavortex.errors import InputError
from sigmavortex.locations import PACKAGE
from sigmavortex.records import Question
from sigmavortex.settings.calibrated import BANK, CORPUS, NULL_VARIANTS, UserFiles
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.calibrated.weights import Weights

SHIPPED_WEIGHTS = PACKAGE / "stages" / "calibrated" / "weights.json"
SHIPPED_BANK = PACKAGE / "stages" / "calibrated" / "null_questions.txt"

_shipped = cache(Path.read_bytes)
_parsed = lru_cache(maxsize=8)(Weights.from_text)


def with_files_read(settings: Settings, folder: Path) -> Settings:
    """With what the user's files hold, and a hash of the weights and null questions in use."""
    named = settings.calibrated
    weights = _file(named.weights, folder).read_bytes() if named.weights else None
    null_file = None if named.null_from in (CORPUS, BANK, *NULL_VARIANTS) else _file(named.null_from, folder)
    contents = xxhash.xxh3_64(_shipped(SHIPPED_WEIGHTS) if weights is None else weights)
    contents.update(null_file.read_bytes() if null_file else _shipped(SHIPPED_BANK))
    files = UserFiles(weights, null_file, _questions(null_file) if null_file else None)
    calibrated = named.model_copy(update={"contents": contents.hexdigest()}).holding(files)
    settings = settings.model_copy(update={"calibrated": calibrated})
    weights_of(settings)
    return settings


def with_null_gold_found(configurations: Sequence[Settings], datasets: Sequence[Dataset]) -> list[Settings]:
    """A null file may name its gold by id, by title or by text, and only a corpus can say which passages those are.

    A passage's id is a hash of what it holds, so the ids from all the corpora can stand together.
    """

    @cache
    def labelled(path: Path) -> tuple[Question, ...]:
        by_dataset = [load_questions(DatasetSpec(name="null", path=path), dataset.corpus) for dataset in datasets]
        return tuple(
            replace(copies[0], gold_ids=tuple(key for question in copies for key in question.gold_ids))
            for copies in zip(*by_dataset, strict=True)
        )

    def with_gold(settings: Settings) -> Settings:
        files = settings.calibrated.files
        if not files.null_path or files.null_path.suffix == ".txt":
            return settings
        calibrated = settings.calibrated.holding(files._replace(null_questions=labelled(files.null_path)))
        return settings.model_copy(update={"calibrated": calibrated})

    return list(map(with_gold, configurations))


def weights_of(settings: Settings) -> Weights:
    given = settings.calibrated.files.weights
    text = _shipped(SHIPPED_WEIGHTS) if given is None else given
    return _parsed(text, settings.calibrated.weights or str(SHIPPED_WEIGHTS))


def null_questions_of(settings: Settings) -> tuple[Question, ...]:
    given = settings.calibrated.files.null_questions
    return _questions(SHIPPED_BANK) if given is None else given


def _file(name: str, folder: Path) -> Path:
    path = locate(Path(name), folder)
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    return path


def _questions(path: Path) -> tuple[Question, ...]:
    """From a `.txt` file with a question on each line, or a question file in any layout."""
    if path.suffix != ".txt":
        return tuple(load_questions(DatasetSpec(name="null", path=path)))
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return tuple(Question(str(number), line.strip()) for number, line in enumerate(lines, 1) if line.strip())
