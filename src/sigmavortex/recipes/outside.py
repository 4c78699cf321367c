"""The steps of a system that was run elsewhere, or earlier. They take its rankings and answers from its outputs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sigmavortex.chat.reasoning import split_reasoning
from sigmavortex.errors import QuestionsFailed
from sigmavortex.records import Output
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import StepSettings, step
from sigmavortex.settings.outside import NOT_IN_FILE, Outside
from sigmavortex.stages import citations

# The columns that `faithfulness` fills.
FAITHFULNESS = ("faithfulness", "first_faithfulness", "delta_r", "rouge_l", "nli", "support")


class Outputs(NamedTuple):
    """What one such system has for some questions of one variant."""

    by_question: dict[str, Output]
    # False where its passages are known only by their ids.
    has_texts: bool = True
    # A stored run's rows, in the order of `by_question`: the columns that stay, and those that measure its answers.
    rows: pa.Table | None = None
    measurements: pa.Table | None = None

    def of(self, ids: Sequence[str], start: int) -> "Outputs":
        """Those for consecutive questions. They are copied, as a slice would be sent to a worker whole."""
        places = np.arange(start, start + len(ids))
        rows, measurements = (None if table is None else table.take(places) for table in (self.rows, self.measurements))
        return Outputs({name: self.by_question[name] for name in ids}, self.has_texts, rows, measurements)


def _outputs(block: Block, outside: Outside | None) -> list[Output]:
    assert outside
    return [block.outputs[outside.digest][question_id] for question_id in block.ids]


@step("retrieve", ["outside", "tve.pool"])
def take_rankings(block: Block, _: Pool, settings: StepSettings) -> Pool:
    outputs = _outputs(block, settings.outside)
    row_of = block.index.locate(key for output in outputs for key in output.ranking[: settings.tve.pool])
    rankings = [[row_of[key] for key in output.ranking[: settings.tve.pool] if key in row_of] for output in outputs]
    rows = np.full((len(block), max(1, *map(len, rankings))), -1)
    for number, ranking in enumerate(rankings):
        rows[number, : len(ranking)] = ranking
    # Scores of other tools have no common scale, so a plug-in that wants one gets the reciprocal rank.
    pool = Pool.of(rows).with_scores(retrieval=np.where(rows < 0, np.nan, 1 / np.arange(1, rows.shape[1] + 1)))
    return pool.with_facts(error=np.array([NOT_IN_FILE if output.is_absent else None for output in outputs], object))


@step("read", ["outside", "prompt"])
def take_answers(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    assert settings.outside
    outputs = _outputs(block, settings.outside)
    if reasons := {number: output.failure for number, output in enumerate(outputs) if output.failure}:
        raise QuestionsFailed(reasons)
    answers = [output.answer for output in outputs]
    if settings.outside.extracts:
        answers = [text and settings.prompt.answer_in(text) for text in map(_said, outputs)]
    return pool.with_facts(
        reply=np.array([output.reply for output in outputs], object), answer=np.array(answers, object)
    )


def _said(output: Output) -> str | None:
    """The reply without its reasoning and its citation marks. A run of format 1 kept only the answer."""
    if output.reply is None:
        return output.answer
    text = split_reasoning(output.reply)[1].strip()
    return citations.split(text, output.ranking)[0] if output.cites else text
