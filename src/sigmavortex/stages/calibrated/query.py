"""A question with its style taken away, and the weight of each of its terms."""

from itertools import pairwise

import numpy as np

from sigmavortex.hashing import text_key
from sigmavortex.index.fields import terms
from sigmavortex.index.link_fields import phrase, plain_words
from sigmavortex.stages.calibrated.digest import stem
from sigmavortex.text import words

_LONGEST_TITLE = 12
_MOST_WORDS = 120
# A term counts as no rarer than this, since frequencies count passages that the question may not see.
_LEAST_FREQUENCY = 3
# Keeps rarity meaningful in a corpus of a few passages.
_IMAGINED_PASSAGES = 100
_COMPARING = frozenset("or both same between common share older younger earlier later".split())  # noqa: SIM905


def normalise(question: str) -> str:
    """Capitals and question marks are style, and no feature may see them."""
    return " ".join(question.lower().replace("?", " ").split())


def rarity(frequencies: np.ndarray, corpus_size: int) -> np.ndarray:
    """Inverse document frequency, scaled so that the rarest is 1 in a corpus of any size."""
    size = corpus_size + _IMAGINED_PASSAGES
    return np.log(size / np.maximum(frequencies, _LEAST_FREQUENCY)) / np.log(size / _LEAST_FREQUENCY)


class Query:
    def __init__(self, question: str) -> None:
        self.text = normalise(question)
        self.words = plain_words(self.text)[:_MOST_WORDS]
        stems = [stem(word) for word in self.words]
        self.terms = list(dict.fromkeys(filter(None, stems)))
        # Each term's key in the `terms` field, which keeps accents, and in the `names` field, which keeps endings.
        spelt = dict(zip(stems, self.words, strict=True))
        written = {"".join(plain_words(word)): word for word in words(self.text)}
        self.term_keys = [next(iter(terms(written.get(spelt[root], spelt[root]))), 0) for root in self.terms]
        self.name_keys = [text_key(spelt[root]) for root in self.terms]
        self.columns = {root: column for column, root in enumerate(self.terms)}
        self.word_columns = [self.columns.get(root, -1) for root in stems]
        self.compares = bool(_COMPARING.intersection(self.words))
        self.spans: dict[str, tuple[int, int]] = {}
        for start in range(len(self.words)):
            for end in range(start + 1, min(start + _LONGEST_TITLE, len(self.words)) + 1):
                if end - start > 1 or stems[start]:
                    self.spans.setdefault(phrase(self.words[start:end]), (start, end))
        self.pairs = [
            (f" {a} {b} ", place)
            for place, (a, b) in enumerate(pairwise(self.words))
            if stems[place] or stems[place + 1]
        ]

    def weigh(self, as_term: np.ndarray, as_name: np.ndarray, corpus_size: int) -> None:
        """From the number of passages that hold each term, and that hold it with a capital."""
        self.rarity = rarity(as_term, corpus_size)
        # How much of a name each term is: the question's own capitals are style, the corpus's are not.
        rare = as_term <= _LEAST_FREQUENCY
        self.nameness = np.where(rare, 1.0, np.minimum((as_name + 1) / (as_term + 1), 1))
        self.name_rarity = self.rarity * self.nameness**2
        self.weights = _shares(self.rarity**1.5)
        self.name_weights = _shares(self.weights * self.nameness**2)
        self.plain_weights = _shares(self.weights * (1.02 - self.nameness))
        self.word_rarity = np.append(self.rarity, 0)[self.word_columns]
        self.word_nameness = np.append(self.nameness, 0)[self.word_columns]
        # The rarity of the words from `start` to `end` is mass[end] − mass[start].
        self.mass = np.concatenate([[0], np.cumsum(self.word_rarity)]).tolist()

    def without(self, covered: np.ndarray) -> str:
        """The question less the names that are covered."""
        gone = np.append(covered & (self.nameness > 0.5), False)[self.word_columns]
        return " ".join(word for word, is_gone in zip(self.words, gone, strict=True) if not is_gone)


def _shares(values: np.ndarray) -> np.ndarray:
    return values / max(values.sum(), 1e-9)
