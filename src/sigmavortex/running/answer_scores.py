"""Scoring answers against the gold ones."""

from collections.abc import Sequence

import numpy as np

from sigmavortex.chat.messages import from_user
from sigmavortex.datasets.scorers import holds_answer, score_answer
from sigmavortex.model_io import Failure
from sigmavortex.plugins.scorers import own_scores
from sigmavortex.records import Question
from sigmavortex.runtime.block import Block, read_request
from sigmavortex.runtime.pool import Pool
from sigmavortex.settings.models import ReaderSpec
from sigmavortex.settings.plugins import Plugin
from sigmavortex.settings.prompt import Prompt, fill

_MOST_GOLDS_SHOWN = 10


def unless_refused(scorer: str | Plugin, prompt: Prompt, questions: Sequence[Question], pool: Pool) -> list[str | None]:
    """Each answer, or None for one such as "I don't know". That may be a song's title, so a right answer stays."""

    def is_refusal(question: Question, answer: str) -> bool:
        if not prompt.is_refusal(answer):
            return False
        return not question.answerable or official_scores(scorer, [question], [answer])["em"][0] != 1

    answers = zip(questions, pool.facts.get("answer", [None] * len(pool)), strict=True)
    return [None if answer and is_refusal(question, answer) else answer for question, answer in answers]


def official_scores(
    scorer: str | Plugin, questions: Sequence[Question], answers: Sequence[str | None], has_failed: bool = False
) -> dict[str, np.ndarray]:
    """A missing answer scores 0, or 1 if the question is unanswerable. A question without labels has no score."""
    scores = np.full((len(answers), 3), np.nan)
    for number, (question, answer) in enumerate(zip(questions, answers, strict=True)):
        if not question.answerable:
            scores[number] = not has_failed and not answer
        elif question.answers and answer is None:
            scores[number] = 0
        elif question.answers and answer is not None:
            scores[number] = _scores(scorer, answer, question.answers)
    return {"em": scores[:, 0], "f1": scores[:, 1], "accuracy": scores[:, 2]}


def _scores(scorer: str | Plugin, answer: str, golds: Sequence[str]) -> tuple[float, float, bool]:
    if isinstance(scorer, Plugin):
        return *own_scores(scorer, answer, golds), holds_answer("general", answer, golds)
    return *score_answer(scorer, answer, golds), holds_answer(scorer, answer, golds)


def grade(
    block: Block,
    grader: ReaderSpec,
    template: str,
    questions: Sequence[Question],
    answers: Sequence[str | None],
    em: np.ndarray,
) -> tuple[np.ndarray, dict[int, str]]:
    """Whether the grader takes each answer for right, and why it failed where it did. The verdict is then NaN.

    It is not asked about an exact match, or where there is no answer to judge: those keep their EM.
    """
    numbers = [
        number for number, answer in enumerate(answers) if answer and em[number] == 0 and questions[number].answerable
    ]
    prompts = [grading_prompt(template, questions[number], str(answers[number])) for number in numbers]
    requests = [read_request(grader, [from_user(prompt)])._replace(wants_verdict=True) for prompt in prompts]
    replies = block.try_generating(grader, requests, numbers)
    verdicts, errors = em.copy(), {}
    for number, reply in zip(numbers, replies, strict=True):
        if isinstance(reply, Failure):
            verdicts[number], errors[number] = np.nan, f"The grader failed: {reply.reason}"
        else:
            verdicts[number] = reply.verdict
    return verdicts, errors


def grading_prompt(template: str, question: Question, answer: str) -> str:
    return fill(template, question=question.text, gold=" or ".join(question.answers[:_MOST_GOLDS_SHOWN]), answer=answer)
