"""The files that a `calibrated` configuration names: its weights and its null questions."""

from functools import cache, lru_cache
from pathlib import Path

import xxhash

from sigmavortex.datasets.loading import load_questions
from sigmavortex.datasets.spec import DatasetSpec, locate
from sigmavortex.errors import InputError
from sigmavortex.locations import PACKAGE
from sigmavortex.records import Question
from sigmavortex.settings.calibrated import BANK, NULL_VARIANTS
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.calibrated.weights import Weights

SHIPPED_WEIGHTS = PACKAGE / "stages" / "calibrated" / "weights.json"
SHIPPED_BANK = PACKAGE / "stages" / "calibrated" / "null_questions.txt"

_shipped = cache(Path.read_bytes)
_parsed = lru_cache(maxsize=8)(Weights.from_text)


def with_files_read(settings: Settings, folder: Path) -> Settings:
    """With what the user's files hold, and a hash of the weights and null questions in use."""
    own = settings.calibrated
    weights = _file(own.weights, folder).read_bytes() if own.weights else None
    null_file = None if own.null_from in (BANK, *NULL_VARIANTS) else _file(own.null_from, folder)
    contents = xxhash.xxh3_64(_shipped(SHIPPED_WEIGHTS) if weights is None else weights)
    contents.update(null_file.read_bytes() if null_file else _shipped(SHIPPED_BANK))
    own = own.model_copy(update={"contents": contents.hexdigest()})
    own = own.holding(weights, _questions(null_file) if null_file else None)
    settings = settings.model_copy(update={"calibrated": own})
    weights_of(settings)
    return settings


def weights_of(settings: Settings) -> Weights:
    own = settings.calibrated
    text = _shipped(SHIPPED_WEIGHTS) if own.own_weights is None else own.own_weights
    return _parsed(text, own.weights or str(SHIPPED_WEIGHTS))


def null_questions_of(settings: Settings) -> tuple[Question, ...]:
    own = settings.calibrated.own_null_questions
    return _questions(SHIPPED_BANK) if own is None else own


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
