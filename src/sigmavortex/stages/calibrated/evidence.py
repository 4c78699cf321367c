"""The features of a question's evidence as a whole, from which trees give the score that σ compares with the null."""

import numpy as np

from sigmavortex.index.link_fields import MOST_CHARACTERS
from sigmavortex.index.word_forms import is_in_latin_script
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import gather
from sigmavortex.settings.models import RerankerSpec
from sigmavortex.stages.calibrated.arrays import Features
from sigmavortex.stages.calibrated.survey import Survey
from sigmavortex.text import sentences

# The one feature that may be missing.
RELEVANCE = "relevance"
_SENTENCE_CHARACTERS = 300
_OF_ANY_CANDIDATE = ("first", "best_pair", "reached_2", "similarity", "similarity_lead")
_OF_THE_BEST_TWO = (
    "bm25", "cover", "name_cover", "plain_cover", "title_cover", "exclusive_cover", "sentence_cover",
    "two_sentence_cover", "named", "name_mass", "pair_share", "rarest_match",
    "cover_lead", "sentence_cover_lead", "pair_share_lead", "hybrid_lead",
)  # fmt: skip


def evidence_features(block: Block, model: RerankerSpec | None, survey: Survey, sds: np.ndarray) -> Features:
    """Each is [questions, 1], and signed so that more is better evidence. `sds` is [questions, columns]."""
    best = np.argsort(-sds, axis=1, kind="stable")[:, :3]
    first, second, third = np.pad(gather(sds, best), ((0, 0), (0, 2))).T[:3]

    def highest(values: np.ndarray, among_best: int | None = None) -> np.ndarray:
        values = np.where(survey.rows >= 0, values, -1)
        return (values if among_best is None else gather(values, best[:, :among_best])).max(axis=1)

    features = {
        "best": first,
        "second": second,
        "third": third,
        "total": sds.sum(axis=1),
        "margin": first + second - third,
        "best_similarity": highest(survey.features["similarity"], 1),
        RELEVANCE: _relevance(block, model, survey, best[:, 0]),
    }
    features |= {name: highest(survey.features[name]) for name in _OF_ANY_CANDIDATE}
    if "bm25" in survey.features:
        features |= {name: highest(survey.features[name], 2) for name in _OF_THE_BEST_TWO}
        for count in (1, 2, 3):
            by_terms = _term_features(survey, np.any(gather(survey.covers, best[:, :count]), axis=1))
            features |= {f"{name}_in_{count}": values for name, values in by_terms.items()}
    return {name: values[:, None] for name, values in features.items()}


def _relevance(block: Block, model: RerankerSpec | None, survey: Survey, columns: np.ndarray) -> np.ndarray:
    """The cross-encoder's score for the best sentence of each question's candidate in that column.

    It is NaN for a question that is not in the Latin script, where the default model would only add noise.
    """
    scores, numbers = np.full(len(columns), np.nan), np.arange(len(columns))
    is_latin = np.array([is_in_latin_script(words) for words in survey.terms.words])
    numbers = numbers[is_latin & (survey.rows[numbers, columns] >= 0)]
    if model:
        cells, pairs = (numbers, columns[numbers]), []
        for number, passage, place in zip(
            numbers, block.passages(survey.rows[cells]), survey.best_sentences[cells], strict=True
        ):
            sentence = "".join(sentences(passage.text[:MOST_CHARACTERS])[place : place + 1])[:_SENTENCE_CHARACTERS]
            pairs.append((survey.terms.texts[number], f"{passage.title}: {sentence}" if passage.title else sentence))
        scores[numbers] = block.ask(model, "rerank", pairs, numbers)
    return scores


def _term_features(survey: Survey, is_covered: np.ndarray) -> dict[str, np.ndarray]:
    """What the best candidates together have and lack of the question. `is_covered` is [questions, terms]."""
    terms, is_lacking = survey.terms, ~is_covered

    def covered_share(weights: np.ndarray) -> np.ndarray:
        return (weights * is_covered).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-9)

    return {
        "terms": covered_share(terms.is_term),
        "weight": covered_share(terms.weights),
        "plain_weight": covered_share(terms.plain_weights),
        # A word that the whole corpus lacks may only be the asker's way of putting it.
        "known_weight": covered_share(terms.weights * (terms.frequencies > 0)),
        # Words that most candidates have name the subject, and say little of whether the answer is there.
        "exclusive_weight": covered_share(terms.rarity / np.sqrt(np.maximum(survey.covers.sum(axis=1), 1))),
        "names": -(terms.name_rarity * is_lacking).sum(axis=1),
        "rare_terms": -(terms.rarity**2 * is_lacking).sum(axis=1),
        "rarest_term": -(terms.rarity * is_lacking).max(axis=1),
    }
