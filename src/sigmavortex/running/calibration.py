"""What is measured once for a corpus, before any question is evaluated."""

from dataclasses import dataclass, field

import numpy as np

from sigmavortex.errors import InputError, QuestionsFailed
from sigmavortex.executors.services import Services
from sigmavortex.hashing import fingerprint
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.parts import SearchSpace
from sigmavortex.index.sharded import ShardedIndex
from sigmavortex.jobs.configs import Config
from sigmavortex.model_io import Served
from sigmavortex.records import Question
from sigmavortex.runtime.calibrations import CalibrationKey, Calibrations
from sigmavortex.runtime.corpus import IndexedCorpus
from sigmavortex.runtime.step import StepSettings
from sigmavortex.settings.models import EncoderSpec
from sigmavortex.settings.stages import COMPACT
from sigmavortex.stages import retrieval
from sigmavortex.stages.paper import sigma
from sigmavortex.stages.profile import Questions

_RECALL_QUESTIONS, _RECALL_DEPTH = 200, 10
# Exact search reads every vector, so from this size on a later run takes the share that an earlier one measured.
_FEWEST_CHECKED_ONCE = 1_000_000
_MOST_PASSAGES_MEASURED = 10_000


@dataclass
class Measurements:
    calibrations: Calibrations
    # The sample behind each noise floor.
    cosines: dict[CalibrationKey[sigma.NoiseFloor], np.ndarray] = field(default_factory=dict)
    # By search settings: the share of exact search's top 10 that the approximate index finds.
    search_recall: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def calibrate(
    services: Services, folder: IndexFolder, configs: list[Config], questions: Questions, per_question: bool
) -> Measurements:
    corpus = IndexedCorpus(services.index(folder), services, per_question)
    measured = Measurements(corpus.calibrations)
    for config in configs:
        settings = config.recipe.all_settings
        notes = config.recipe.profile.calibrate(settings, corpus, questions)
        measured.notes += [note for note in notes if note not in measured.notes]
        if (key := sigma.floor_key(settings)) in corpus.calibrations and key not in measured.cosines:
            measured.cosines[key] = sigma.unrelated_cosines(corpus.index, settings)
        if settings.encodes and settings.search.factory and any(questions.values()) and not per_question:
            _add_search_recall(measured, corpus, settings, list(next(iter(questions.values()))[:_RECALL_QUESTIONS]))
    encoders = {
        config.settings.encoder.key: config.settings.encoder for config in configs if config.recipe.all_settings.encodes
    }
    for encoder in encoders.values():
        if encoder.is_loaded_here and (note := _long_passage_note(services, corpus.index, encoder)):
            measured.notes.append(note)
    return measured


def _long_passage_note(services: Services, index: ShardedIndex, encoder: EncoderSpec) -> str | None:
    """A large corpus is counted on evenly spaced passages. The count is cached, so that a cached run loads no model."""
    rows = np.linspace(0, index.size - 1, min(index.size, _MOST_PASSAGES_MEASURED)).round().astype(int)
    shelf, key = f"search-{index.folder.corpus[:16]}/lengths", [(encoder.key, len(rows))]
    [stored] = services.recall(shelf, key)
    if stored is None:
        served = services.ask(encoder, "are_too_long", [passage.content for passage in index.passages(rows)], False)
        stored = Served(sum(answer.output is True for answer in served), 0)
        services.keep(shelf, key, [stored])
    if not stored.output:
        return None
    count = f"{stored.output:,}" if len(rows) == index.size else f"About {stored.output / len(rows) * index.size:,.0f}"
    return (
        f"{count} of {index.size:,} passages are over the limit of the {encoder.label}, which sees only their start. "
        "Set `chunk_words`, or a smaller one, to cut them into chunks that fit."
    )


def _add_search_recall(
    measured: Measurements, corpus: IndexedCorpus, settings: StepSettings, questions: list[Question]
) -> None:
    how, kind = settings.search, "arms" if settings.parses and settings.tve.enabled else "vectors"
    tuning = "" if how.factory == COMPACT else f" nprobe {how.nprobe}, ef_search {how.ef_search},"
    name = f"{how.factory},{tuning} {kind} of {settings.encoder.name}"
    if name in measured.search_recall:
        return
    block, depth = corpus.block(questions), max(settings.tve.pool, _RECALL_DEPTH)
    try:
        space, queries = retrieval.search_queries(block, settings, retrieval.question_vectors(block, settings.encoder))
    except QuestionsFailed as error:
        raise InputError(f"A model failed on a question: {min(error.reasons.values())}.") from error
    shelf = f"search-{corpus.index.folder.corpus[:16]}/recall"
    counts = range(_RECALL_QUESTIONS, len(questions) - 1, -1)
    searched_as = fingerprint(space.needed_part.name, how.model_dump(), corpus.index.folder.starts, depth)
    keys = [(searched_as, count) for count in counts]
    stored = corpus.calls.recall(shelf, keys) if corpus.index.size >= _FEWEST_CHECKED_ONCE else []
    if earlier := next(filter(None, stored), None):
        recall, asked = earlier.output[0], f" for {earlier.output[1]} question(s) of an earlier run"
    else:
        exact, approximate = (
            block.search(searched, queries, depth).rows[:, :_RECALL_DEPTH]
            for searched in (SearchSpace(space.vectors), space)
        )
        recall, asked = float((exact[:, :, None] == approximate[:, None, :]).any(axis=2)[exact >= 0].mean()), ""
        corpus.calls.keep(shelf, keys[-1:], [Served((recall, len(questions)), 0)])
    measured.search_recall[name] = recall
    measured.notes.append(f"{name} finds {recall:.1%} of exact search's top {_RECALL_DEPTH}{asked}.")
