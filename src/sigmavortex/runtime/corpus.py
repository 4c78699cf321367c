"""Where labelled questions become a block, which has no labels: only what each question may see is left of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sigmavortex.index.brought import IndexWithBrought
from sigmavortex.index.ranking import View
from sigmavortex.records import Question
from sigmavortex.runtime.block import Asked, Block, Calls, Given
from sigmavortex.runtime.calibrations import Calibrations


@dataclass(frozen=True)
class IndexedCorpus:
    index: IndexWithBrought
    calls: Calls
    # Whether each question searches only its own paragraphs.
    per_question: bool = False
    calibrations: Calibrations = field(default_factory=Calibrations)
    outputs: Given = field(default_factory=dict)

    def rows_of(self, id_lists: Iterable[Sequence[str]]) -> list[tuple[int, ...]]:
        """The corpus rows of each list of passage ids, less those that the corpus lacks."""
        id_lists = list(id_lists)
        located = self.index.locate(key for ids in id_lists for key in ids)
        return [tuple(located[key] for key in ids if key in located) for ids in id_lists]

    def views(self, questions: Sequence[Question], gold_only: bool = False) -> list[View]:
        """`gold_only` is for the oracle, which sees nothing else."""
        hidden = self.rows_of(question.hidden_ids for question in questions)
        if not (gold_only or self.per_question):
            return list(map(View, hidden))
        only = self.rows_of(question.gold_ids if gold_only else question.own_ids for question in questions)
        return list(map(View, hidden, only))

    def asked(self, questions: Sequence[Question], gold_only: bool = False) -> list[Asked]:
        views = self.views(questions, gold_only)
        return [Asked(question.id, question.text, view) for question, view in zip(questions, views, strict=True)]

    def block(self, questions: Sequence[Question], gold_only: bool = False) -> Block:
        return self.block_of(self.asked(questions, gold_only))

    def block_of(self, asked: Sequence[Asked]) -> Block:
        return Block(asked, self.index, self.calls, self.calibrations, self.outputs)
