"""Self-consistency (Wang et al., 2023): sample several dialogues, and keep the answer that most of them give."""

from collections import Counter
from collections.abc import Callable

from sigmavortex import Answer, Query
from sigmavortex.chat.answers import REFUSAL, answer_in, is_refusal

_USUAL_TEMPERATURE = 0.7


def majority(query: Query, attempt: Callable[[float], Answer], samples: int, temperature: float | None) -> Answer:
    """`attempt` takes a temperature. A sample without an answer has no vote, and of equals the earliest wins."""
    if temperature is None:
        temperature = query.temperature or _USUAL_TEMPERATURE * (samples > 1)
    if samples == 1:
        return attempt(temperature)
    answers = query.map(attempt, [temperature] * samples)
    ballots = [_ballot(answer.text or "") for answer in answers]
    [(winner, votes)] = Counter(filter(None, ballots)).most_common(1) or [("", 0)]
    chosen = answers[ballots.index(winner)]
    return chosen._replace(metrics={**chosen.metrics, "agreement": votes / samples}, messages=())


def _ballot(text: str) -> str:
    """Answers are the same if they differ only in case, articles, or the punctuation around their words."""
    if is_refusal(answer := answer_in(text), REFUSAL):
        return ""
    words = (word.strip(".,;:!?\"'()") for word in answer.casefold().split())
    return " ".join(word for word in words if word not in ("a", "an", "the")) or answer
