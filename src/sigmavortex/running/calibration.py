"""What is measured once per corpus, before any question is evaluated."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sigmavortex.errors import InputError
from sigmavortex.executors.executor import Services
from sigmavortex.executors.tally import Tally
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.parts import approximate_part, searched_part
from sigmavortex.records import Question
from sigmavortex.running.null_measuring import add_null, add_weights
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.block import Block
from sigmavortex.stages.paper import sigma, tve

_RECALL_QUESTIONS, _RECALL_DEPTH = 200, 10


@dataclass
class Calibration:
    # What stages find in `block.calibrations`.
    values: dict[Hashable, Any] = field(default_factory=dict)
    # The sample behind each noise floor.
    cosines: dict[Hashable, np.ndarray] = field(default_factory=dict)
    # By search settings: the share of exact search's top 10 that the approximate index finds.
    search_recall: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)


def calibrate(
    services: Services,
    folder: IndexFolder,
    configurations: list[Settings],
    questions: dict[str, list[Question]],
    per_question: bool,
) -> Calibration:
    """`questions` are the data set's, by variant."""
    found, index = Calibration(), services.index(folder)
    for settings in configurations:
        if settings.profile == "calibrated":
            add_weights(found.values, settings)
            notes = add_null(found.values, settings, index, services.calls, questions, per_question)
            found.notes += [note for note in notes if note not in found.notes]
        elif settings.encodes and (key := sigma.floor_key(settings)) not in found.values:
            try:
                found.cosines[key] = sigma.unrelated_cosines(index, settings)
                found.values[key] = sigma.NoiseFloor.of(found.cosines[key])
            except InputError:
                if settings.sigma.threshold is not None:
                    raise
        if settings.encodes and settings.search.factory and questions and not per_question:
            how, vectors = settings.search, f"{searched_part(settings).kind} of {settings.encoder.name}"
            name = f"{how.factory}, nprobe {how.nprobe}, ef_search {how.ef_search}, {vectors}"
            if name not in found.search_recall:
                block = Block(next(iter(questions.values()))[:_RECALL_QUESTIONS], index, services.calls)
                found.search_recall[name] = recall = _search_recall(block, settings)
                found.notes.append(f"{name} finds {recall:.1%} of exact search's top {_RECALL_DEPTH}.")
    return found


def _search_recall(block: Block, settings: Settings) -> float:
    queries = tve.search_queries(block, settings, tve.question_vectors(block, settings))
    arguments = searched_part(settings), queries, max(settings.tve.pool, _RECALL_DEPTH), block.views
    exact = block.index.search(*arguments).rows[:, :_RECALL_DEPTH]
    approximate = block.index.search(*arguments, approximate_part(settings), settings.search).rows[:, :_RECALL_DEPTH]
    return float((exact[:, :, None] == approximate[:, None, :]).any(axis=2)[exact >= 0].mean())
