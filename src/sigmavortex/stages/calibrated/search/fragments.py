"""Stand-ins for questions on the corpus's own subject and in its own language, cut from its passages."""

import random

import numpy as np

from sigmavortex.index.lexical.names import main_heading
from sigmavortex.index.lexical.word_forms import plain_words, script_of
from sigmavortex.records import Passage
from sigmavortex.runtime.block import Block
from sigmavortex.stages.calibrated.search.terms import as_text
from sigmavortex.text import sentences

_FEWEST_WORDS, _MOST_WORDS = 6, 14
_OPENING_CHARACTERS = 5_000
_BACKGROUND_SIZE = 32


def draw(generator: random.Random, count: int) -> int:
    """A number under `count`. random() is the one draw that Python keeps the same across versions."""
    return int(generator.random() * count)


def fragment_of(passage: Passage, generator: random.Random) -> list[str]:
    """A run of words from one of its sentences. It is empty if no sentence is long enough."""
    worded = [words for sentence in sentences(passage.text[:_OPENING_CHARACTERS]) if (words := plain_words(sentence))]
    if not (worded := [words for words in worded if len(words) >= _FEWEST_WORDS]):
        return []
    words, length = (
        worded[draw(generator, len(worded))],
        _FEWEST_WORDS + draw(generator, _MOST_WORDS - _FEWEST_WORDS + 1),
    )
    start = draw(generator, max(len(words) - length, 0) + 1)
    return words[start : start + length]


def with_heading(fragment: list[str], passage: Passage) -> list[str]:
    """Questions often name their subject. A title in another script, such as a file's name, would not be asked."""
    script, heading = script_of(max(fragment, key=len)), main_heading(passage)
    return fragment + [word for word in heading if word not in fragment and script_of(word) in (script, "DIGIT")]


def background_fragments(block: Block) -> list[str]:
    """Their mean vector shows what cosine the encoder gives to texts that share no more than the corpus's subject."""
    passages = block.passages(np.unique(np.linspace(0, block.index.size - 1, _BACKGROUND_SIZE).astype(int)))
    return [as_text(fragment_of(passage, random.Random(passage.id))) or passage.content[:100] for passage in passages]
