"""The steps of a system that was run elsewhere. They take its rankings and answers from what its file held."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sigmavortex.settings.outside import Outside
from sigmavortex.stages.block import Block, QuestionsFailed
from sigmavortex.stages.calibrations import CalibrationKey
from sigmavortex.stages.pool import Pool
from sigmavortex.stages.step import StepSettings, step


class Output(NamedTuple):
    """What the file has for one question."""

    # The ids of the passages, best first.
    ranking: tuple[str, ...] = ()
    # None where the file lacks the question.
    answer: str | None = None
    # Why no row can be made for it.
    failure: str | None = None


def outputs_key(outside: Outside) -> CalibrationKey[Mapping[str, Output]]:
    """The outputs, by question id, reach a block as its calibrations do."""
    return CalibrationKey("outside", outside.digest)


def _outputs(block: Block, outside: Outside | None) -> list[Output]:
    assert outside
    by_id = block.calibrations[outputs_key(outside)]
    return [by_id[question_id] for question_id in block.ids]


@step("retrieve", ["outside", "tve.pool"])
def take_rankings(block: Block, _: Pool, settings: StepSettings) -> Pool:
    rankings = [output.ranking[: settings.tve.pool] for output in _outputs(block, settings.outside)]
    row_of = block.index.locate(passage_id for ranking in rankings for passage_id in ranking)
    rows = np.full((len(block), max(1, *map(len, rankings))), -1)
    for number, ranking in enumerate(rankings):
        rows[number, : len(ranking)] = [row_of[passage_id] for passage_id in ranking]
    # Scores of other tools have no common scale, so a plug-in that wants one gets the reciprocal rank.
    return Pool.of(rows).scored(retrieval=np.where(rows < 0, np.nan, 1 / np.arange(1, rows.shape[1] + 1)))


@step("read", ["outside", "prompt"])
def take_answers(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    outputs = _outputs(block, settings.outside)
    if reasons := {number: output.failure for number, output in enumerate(outputs) if output.failure}:
        raise QuestionsFailed(reasons)
    replies = [output.answer for output in outputs]
    answers = [reply and settings.prompt.answer_in(reply) for reply in replies]
    return pool.noted_for(np.arange(len(block)), reply=replies, answer=answers)
