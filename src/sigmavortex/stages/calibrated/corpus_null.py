"""Null questions that are made from the corpus itself, without labels.

Each is a fragment of a passage, and so is on the corpus's subject. What would answer it is hidden from it: that
passage, any other that has nearly all of its words, and the passage's nearest neighbours within its own document.
"""

import random
from collections.abc import Sequence

import numpy as np

from sigmavortex.index.lexical.link_fields import MOST_CHARACTERS
from sigmavortex.index.lexical.names import main_heading
from sigmavortex.index.lexical.word_forms import phrase_key, plain_words, stems_of
from sigmavortex.index.ranking import View
from sigmavortex.index.sharded import ShardedIndex
from sigmavortex.records import Passage, Question
from sigmavortex.runtime.block import Asked, Block
from sigmavortex.runtime.corpus import IndexedCorpus
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.stages import Bm25
from sigmavortex.source_code import source_key
from sigmavortex.stages.calibrated.search.candidates import STEMS, taken
from sigmavortex.stages.calibrated.search.fragments import draw, fragment_of, with_heading
from sigmavortex.stages.calibrated.search.terms import as_text
from sigmavortex.stages.retrieval import search_space

_MOST_QUESTIONS, _MOST_PER_PASSAGE = 1_000, 8
# In a small corpus, hiding several neighbours would hide the whole subject.
_MOST_NEIGHBOURS, _PASSAGES_PER_NEIGHBOUR = 3, 200
_MOST_NEIGHBOURS_IN_A_CHAPTER, _PASSAGES_PER_NEIGHBOUR_IN_A_CHAPTER = 40, 4
_SEARCHED_FOR_PARAPHRASES, _NEARLY_ALL = 10, 0.8
_PASSAGES_OF_A_SHORT_DOCUMENT = 8


def corpus_null_questions(corpus: IndexedCorpus, settings: Settings, hosts: Sequence[Question]) -> list[Asked]:
    """Where each question has paragraphs of its own, every null question borrows those of one of the `hosts`."""
    size, generator = corpus.index.size, random.Random(0)
    own_rows = [view.only for view in corpus.views(hosts) if view.only]
    views = []
    for number in range(min(_MOST_QUESTIONS, _MOST_PER_PASSAGE * (sum(map(len, own_rows)) or size))):
        only = own_rows[number % len(own_rows)] if own_rows else None
        views.append(View((only[draw(generator, len(only))] if only else draw(generator, size),), only))
    sources, made = corpus.index.passages(np.array([view.hidden[0] for view in views])), []
    for view, passage, is_in_chapter in zip(views, sources, _are_in_chapters(corpus.index, sources), strict=True):
        if words := fragment_of(passage, generator):
            text = as_text(with_heading(words, passage) if generator.random() < 0.5 and not is_in_chapter else words)
            made.append(Asked(str(view.hidden[0]), text, view))
    if not (made := list(dict.fromkeys(made))):
        return []

    def answering_rows(missed: Block) -> list[list[int] | None]:
        """A question's id is the row of its source. Boilerplate, which is in too many passages to hide, gets None."""
        neighbours = _neighbours(missed, settings, np.array(missed.ids, int))
        return [
            sorted({*near, *same}) if len(same) < _SEARCHED_FOR_PARAPHRASES else None
            for near, same in zip(neighbours, _paraphrases(missed), strict=True)
        ]

    search = settings.search.factory and (settings.search.model_dump(), corpus.index.folder.starts)
    how = [source_key(__name__), settings.encoder.key, search]
    hidden = corpus.block_of(made).remembered("findings", how, answering_rows)
    return [
        question._replace(view=View((*question.view.hidden, *rows), question.view.only))
        for question, rows in zip(made, hidden, strict=True)
        if rows is not None
    ]


def _are_in_chapters(index: ShardedIndex, passages: Sequence[Passage]) -> np.ndarray:
    """Whether each is in a long document whose heading its own text does not use, as in a manual.

    A question may name its subject, but not a chapter. And a chapter says a thing several times, in other words.
    """
    main = [main_heading(passage) for passage in passages]
    lengths = index.frequencies("titles", np.array(list(map(phrase_key, main)), np.int64))
    uses_heading = [
        set(heading) <= set(plain_words(passage.text[:MOST_CHARACTERS]))
        for passage, heading in zip(passages, main, strict=True)
    ]
    return (lengths > _PASSAGES_OF_A_SHORT_DOCUMENT) & ~np.array(uses_heading, bool)


def _neighbours(block: Block, settings: Settings, sources: np.ndarray) -> list[list[int]]:
    """Of each source's nearest passages, those with its title. Without titles, any of them may be of its document."""
    size = block.index.size
    counts = np.where(
        _are_in_chapters(block.index, block.passages(sources)),
        min(size // _PASSAGES_PER_NEIGHBOUR_IN_A_CHAPTER, _MOST_NEIGHBOURS_IN_A_CHAPTER),
        min(size // _PASSAGES_PER_NEIGHBOUR, _MOST_NEIGHBOURS),
    ).clip(1)
    vectors = block.index.unit_vectors(settings.encoder, sources)
    nearest = block.search(search_space(settings, with_arms=False), vectors, int(counts.max())).rows
    titles = block.index.values(STEMS, "title", np.column_stack([sources, nearest]))
    is_hidden = (nearest >= 0) & (titles[:, 1:] == titles[:, :1]) & (np.arange(nearest.shape[1]) < counts[:, None])
    return [rows[chosen].tolist() for rows, chosen in zip(nearest, is_hidden, strict=True)]


def _paraphrases(block: Block) -> list[list[int]]:
    """The passages that have nearly all of each question's stems, and so may well answer it."""
    stems = list(map(stems_of, block.texts))
    hits = block.match(
        "stems", [dict.fromkeys(sorted(keys), 1.0) for keys in stems], _SEARCHED_FOR_PARAPHRASES, Bm25()
    ).rows
    numbers, rows = np.nonzero(hits >= 0)[0], hits[hits >= 0]
    paraphrases: list[list[int]] = [[] for _ in stems]
    for number, row, held in zip(numbers, rows.tolist(), taken(block, STEMS, ["keys"], rows)[0], strict=True):
        if len(stems[number].intersection(held.values.to_numpy().tolist())) >= _NEARLY_ALL * len(stems[number]):
            paraphrases[number].append(row)
    return paraphrases
