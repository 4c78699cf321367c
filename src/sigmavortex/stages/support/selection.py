"""Choosing the few sentences of a context that bear on a claim."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from sigmavortex.index.lexical.names import Words, headings, names_in
from sigmavortex.index.lexical.word_forms import has_phrase, plain_words, stem_keys, stems_of
from sigmavortex.records import Passage
from sigmavortex.text import sentences

_MOST_SENTENCES, _MOST_WORDS = 4, 110
# A longer sentence, such as a table, is taken in pieces.
_PIECE_CHARACTERS = 600
_STARTS_TRIED, _LEAST_MERIT = 8, 0.15

Stems = frozenset[int]


@dataclass(frozen=True, eq=False)
class Sentence:
    passage: Passage
    text: str
    words: list[str]
    # Both include those of the passage's title, which the sentence may call "it".
    stems: Stems
    names: frozenset[Words]

    def has(self, words: list[str]) -> bool:
        return has_phrase(self.words, words)


@lru_cache(maxsize=1024)
def _sentences_of(passage: Passage) -> list[Sentence]:
    in_title, called = stems_of(passage.title), frozenset(headings(passage)[:1])
    pieces = [
        piece
        for sentence in sentences(passage.text) or [passage.title]
        for piece in (textwrap.wrap(sentence, _PIECE_CHARACTERS) if len(sentence) > _PIECE_CHARACTERS else [sentence])
    ]
    return [
        Sentence(
            passage,
            text,
            plain_words(text),
            stems_of(text) | in_title,
            called | {name.words for name in names_in(text) if name.is_whole},
        )
        for text in pieces
    ]


def stems_in(chosen: Iterable[Sentence]) -> Stems:
    return frozenset().union(*(sentence.stems for sentence in chosen))


class Context:
    """The sentences of some passages, as they bear on the stems that a question or a claim `wanted`."""

    def __init__(self, passages: Sequence[Passage], wanted: Stems) -> None:
        self.sentences = [sentence for passage in passages for sentence in _sentences_of(passage)]
        self.wanted = wanted
        # A stem that few sentences have says most about which of them matter.
        holders = Counter(stem for sentence in self.sentences for stem in sentence.stems & wanted)
        self._weights = {stem: max(holders[stem], 1) ** -0.5 for stem in wanted}
        in_passages = {(name, sentence.passage.id) for sentence in self.sentences for name in sentence.names}
        # The names that could join two hops: those that several passages have and the question does not.
        self._bridges = {
            name: 2 / count
            for name, count in Counter(name for name, _ in in_passages).items()
            if count > 1 and not wanted.issuperset(filter(None, stem_keys(name)))
        }

    def weight(self, stems: Stems) -> float:
        return sum(self._weights[stem] for stem in sorted(stems & self.wanted))

    def share(self, stems: Stems) -> float:
        return self.weight(stems) / max(self.weight(self.wanted), 1e-9)

    def link(self, sentence: Sentence, others: Iterable[Sentence]) -> float:
        """From 0 to 1: how surely a shared name joins the sentence to one of another passage."""
        shared = (other.names & sentence.names for other in others if other.passage is not sentence.passage)
        return max((self._bridges.get(name, 0) for names in shared for name in names), default=0)

    def chosen(self, answer: str = "") -> list[Sentence]:
        """First the sentence that best holds the answer, then those that add most of what is wanted."""
        chosen = [self._start(answer)]
        while len(chosen) < _MOST_SENTENCES:
            room, covered = _MOST_WORDS - sum(len(sentence.words) for sentence in chosen), stems_in(chosen)
            merits = {}
            for sentence in self.sentences:
                if sentence not in chosen and len(sentence.words) <= room:
                    link, added = self.link(sentence, chosen), self.weight(sentence.stems - covered)
                    merits[sentence] = added * (1 + link) + 0.15 * self.weight(sentence.stems) * (0.3 + link)
            if max(merits.values(), default=0) < _LEAST_MERIT:
                break
            chosen.append(max(merits, key=merits.__getitem__))
        return chosen

    def _start(self, answer: str) -> Sentence:
        said, words = stems_of(answer), plain_words(answer)

        def holds(sentence: Sentence) -> tuple[int, bool]:
            return len(said & sentence.stems), bool(words) and sentence.has(words)

        def with_best_hop(sentence: Sentence) -> float:
            linked = (other for other in self.sentences if self.link(sentence, [other]))
            added = max((self.weight(other.stems - sentence.stems) for other in linked), default=0)
            return 3 * holds(sentence)[1] + self.weight(sentence.stems) + 0.7 * added

        most = max(len(said & sentence.stems) for sentence in self.sentences)
        holders = [sentence for sentence in self.sentences if len(said & sentence.stems) == most]
        holders.sort(key=lambda sentence: (holds(sentence), self.weight(sentence.stems)), reverse=True)
        return max(holders[:_STARTS_TRIED], key=with_best_hop)

    def premise(self, chosen: Sequence[Sentence]) -> str:
        """In the context's order, with each passage's title before its first sentence."""
        parts, last_title = [], ""
        for sentence in sorted(chosen, key=self.sentences.index):
            title = sentence.passage.title
            parts.append(f"{title}: {sentence.text}" if title and title != last_title else sentence.text)
            last_title = title
        return " ".join(parts)
