"""The questions of a block with their style taken away, and the weight of each of their terms.

A term is a distinct stem of a question.
"""

from dataclasses import dataclass

import numpy as np

from sigmavortex.index.lexical.word_forms import (
    is_unspaced_character,
    longer_phrase_keys,
    plain_words,
    stem_keys,
    word_key,
)
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import gather
from sigmavortex.stages.calibrated.search.arrays import Columns

LONGEST_TITLE = 12
_MOST_WORDS = 120
# A name or a term that is in fewer passages is no rarer for it.
_LEAST_FREQUENCY = 2
# Keeps rarity meaningful in a corpus of a few passages.
_IMAGINED_PASSAGES = 100
COMPARING_WORDS = frozenset("or both same between common share older younger earlier later".split())  # noqa: SIM905


def normalise(question: str) -> str:
    """Capitals and question marks are style, and no feature may see them."""
    return " ".join(question.lower().replace("?", " ").replace("？", " ").split())


def rarity(frequencies: np.ndarray, corpus_size: int) -> np.ndarray:
    """Inverse document frequency, scaled so that the rarest is 1 in a corpus of any size."""
    size = corpus_size + _IMAGINED_PASSAGES
    return np.log(size / np.maximum(frequencies, _LEAST_FREQUENCY)) / np.log(size / _LEAST_FREQUENCY)


@dataclass(frozen=True)
class Spans(Columns):
    """Runs of a question's words that could be a name or a title."""

    owners: np.ndarray
    keys: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    # The summed rarity of its words.
    masses: np.ndarray


class Terms:
    """Arrays are [questions, terms] and those named `word_` are [questions, words]. Both are padded with 0."""

    def __init__(self, block: Block) -> None:
        self.texts = [normalise(text) for text in block.texts]
        self.words = [plain_words(text)[:_MOST_WORDS] for text in self.texts]
        self.word_keys = _padded([list(map(word_key, words)) for words in self.words])
        word_stems = _padded(list(map(stem_keys, self.words)))
        self.keys = _padded([list(dict.fromkeys(filter(None, stems))) for stems in word_stems.tolist()])
        self.is_term = self.keys > 0
        # [questions, words, terms]
        self.word_is_term = (word_stems[:, :, None] == self.keys[:, None, :]) & self.is_term[:, None, :]
        self.compares = np.array([bool(COMPARING_WORDS.intersection(words)) for words in self.words])
        self._weigh(block)
        self.word_rarity, self.word_nameness = (self.by_word(values) for values in (self.rarity, self.nameness))
        self.spans = self._spans()

    def _weigh(self, block: Block) -> None:
        owners, first_words = np.nonzero(self.is_term)[0], self.word_is_term.argmax(axis=1)
        self.frequencies, as_name = np.zeros((2, *self.keys.shape))
        self.frequencies[self.is_term] = block.frequencies("stems", self.keys[self.is_term], owners)
        as_name[self.is_term] = block.frequencies("names", gather(self.word_keys, first_words)[self.is_term], owners)
        self.rarity = rarity(self.frequencies, block.index.size) * self.is_term
        # How much of a name each term is: the question's own capitals are style, the corpus's are not.
        self.nameness = np.minimum((as_name + 1) / (self.frequencies + 1), 1) * self.is_term
        self.name_rarity = self.rarity * self.nameness**2
        self.weights = _shares(self.rarity**1.5)

    def by_word(self, by_term: np.ndarray) -> np.ndarray:
        return (self.word_is_term * by_term[:, None, :]).sum(axis=2)

    def _spans(self) -> Spans:
        mass_before = np.pad(self.word_rarity.cumsum(axis=1), ((0, 0), (1, 0)))
        keys, by_length = np.zeros(self.word_keys.shape, np.int64), []
        for length in range(1, min(LONGEST_TITLE, self.word_keys.shape[1]) + 1):
            last_words = self.word_keys[:, length - 1 :]
            keys = longer_phrase_keys(keys[:, : last_words.shape[1]], last_words)
            owners, starts = np.argwhere(last_words if length > 1 else self.word_rarity).T
            masses = mass_before[owners, starts + length] - mass_before[owners, starts]
            by_length.append((owners, keys[owners, starts], starts, starts + length, masses))
        spans = Spans(*map(np.concatenate, zip(*by_length, strict=True)))
        return spans[np.argsort(spans.owners, kind="stable")]

    def most_name_like(self, spans: Spans) -> np.ndarray:
        """For each span, the highest nameness among its words."""
        places = np.arange(self.word_keys.shape[1])
        is_inside = (places >= spans.starts[:, None]) & (places < spans.ends[:, None])
        return (self.word_nameness[spans.owners] * is_inside).max(axis=1)

    def rests(self, owners: np.ndarray, is_covered: np.ndarray) -> list[str]:
        """Each owner's question less the words whose terms are covered. `is_covered` is [owners, terms]."""
        is_gone = (self.word_is_term[owners] & is_covered[:, None, :]).any(axis=2)
        return [
            as_text([word for word, goes in zip(self.words[owner], gone, strict=False) if not goes])
            for owner, gone in zip(owners.tolist(), is_gone.tolist(), strict=True)
        ]


def as_text(words: list[str]) -> str:
    return "".join(word if is_unspaced_character(word) else f" {word} " for word in words).replace("  ", " ").strip()


def _padded(lists: list[list[int]]) -> np.ndarray:
    padded = np.zeros((len(lists), max(2, *map(len, lists))), np.int64)
    for row, values in zip(padded, lists, strict=True):
        row[: len(values)] = values
    return padded


def _shares(values: np.ndarray) -> np.ndarray:
    return values / np.maximum(values.sum(axis=1, keepdims=True), 1e-9)
