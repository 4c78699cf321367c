"""The features of a question's evidence as a whole, from which trees give the score that σ compares with the null."""

import numpy as np

from sigmavortex.index.lexical.word_forms import is_in_latin_script
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import gather
from sigmavortex.settings.models import RerankerSpec
from sigmavortex.stages.calibrated.search.arrays import Features
from sigmavortex.stages.calibrated.search.candidates import sentence_at
from sigmavortex.stages.calibrated.search.survey import Survey

# The one feature that may be missing.
RELEVANCE = "relevance"
_SENTENCE_CHARACTERS = 300


def evidence_features(block: Block, model: RerankerSpec | None, survey: Survey, sds: np.ndarray) -> Features:
    """Each is [questions, 1], and signed so that more is better evidence. `sds` is [questions, columns]."""
    best = np.argsort(-sds, axis=1, kind="stable")[:, :3]
    first, second, third = np.pad(gather(sds, best), ((0, 0), (0, 2))).T[:3]

    def highest(values: np.ndarray, among_best: int | None = None) -> np.ndarray:
        values = np.where(survey.rows >= 0, values, -1)
        return (values if among_best is None else gather(values, best[:, :among_best])).max(axis=1)

    features = {
        # The highest SDS, the next, and how far those two stand out from the third.
        "best": first,
        "second": second,
        "margin": first + second - third,
        # The probability of the likeliest chain of one, two and three passages.
        **{name: highest(survey.of_chains[name]) for name in ("first", "reached_1", "reached_2")},
        # The highest similarity to the question, and that of the best passage.
        "similarity": highest(survey.matches["similarity"]),
        "best_similarity": highest(survey.matches["similarity"], 1),
        # The cross-encoder's score for the best sentence of the best passage.
        RELEVANCE: _relevance(block, model, survey, best[:, 0]),
    }
    if "bm25" in survey.matches:
        # How the better of the best two passages matches the question.
        for name in ("bm25", "hybrid_lead", "named", "pair_share", "sentence_cover"):
            features[name] = highest(survey.matches[name], 2)
        for count in (1, 3):
            by_terms = _term_features(survey, np.any(gather(survey.covers, best[:, :count]), axis=1))
            features |= {f"{name}_in_{count}": values for name, values in by_terms.items()}
    return {name: values[:, None] for name, values in features.items()}


def _relevance(block: Block, model: RerankerSpec | None, survey: Survey, columns: np.ndarray) -> np.ndarray:
    """It is NaN for a question that is not in the Latin script, where the default model would only add noise."""
    scores, numbers = np.full(len(columns), np.nan), np.arange(len(columns))
    is_latin = np.array([is_in_latin_script(words) for words in survey.terms.words])
    numbers = numbers[is_latin & (survey.rows[numbers, columns] >= 0)]
    if model:
        cells, pairs = (numbers, columns[numbers]), []
        for number, passage, place in zip(
            numbers, block.passages(survey.rows[cells]), survey.best_sentences[cells], strict=True
        ):
            sentence = sentence_at(passage, place)[:_SENTENCE_CHARACTERS]
            pairs.append((survey.terms.texts[number], f"{passage.title}: {sentence}" if passage.title else sentence))
        scores[numbers] = block.ask(model, "rerank", pairs, numbers)
    return scores


def _term_features(survey: Survey, is_covered: np.ndarray) -> dict[str, np.ndarray]:
    """What the best candidates together have and lack of the question. `is_covered` is [questions, terms]."""
    terms, is_lacking = survey.terms, ~is_covered

    def covered_share(weights: np.ndarray) -> np.ndarray:
        return (weights * is_covered).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-9)

    return {
        # The share of the question's weight that they have.
        "weight": covered_share(terms.weights),
        # The same without words that the whole corpus lacks, which may only be the asker's way of putting it.
        "known_weight": covered_share(terms.weights * (terms.frequencies > 0)),
        # The same with less weight on words that most candidates have, which only name the subject.
        "exclusive_weight": covered_share(terms.rarity / np.sqrt(np.maximum(survey.covers.sum(axis=1), 1))),
        # The rarity of the names that they lack, and of the rarest term that they lack.
        "names": -(terms.name_rarity * is_lacking).sum(axis=1),
        "rarest_term": -(terms.rarity * is_lacking).max(axis=1),
    }
