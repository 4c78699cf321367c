"""The candidates of a block's questions, and what the index knows of each."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sigmavortex.index.lexical.link_fields import LAST_SENTENCE, MOST_CHARACTERS, NameRole, StemRole
from sigmavortex.index.lexical.word_forms import longer_phrase_keys
from sigmavortex.index.parts import Part
from sigmavortex.records import Passage
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.keys import counting_within, equal_pairs, flattened, owned
from sigmavortex.settings.models import EncoderSpec
from sigmavortex.stages.calibrated.search.arrays import Columns, Features, largest_at, sum_at, widened
from sigmavortex.stages.calibrated.search.terms import Terms
from sigmavortex.text import sentences

STEMS, NAMES = Part("field", field="stems"), Part("field", field="names")
STEM_COLUMNS, WORD_COLUMNS = ["keys", "counts", "roles"], ["word_keys", "word_stems", "word_sentences"]
NAME_COLUMNS = ["keys", "counts", "roles", "places", "sentences"]


@dataclass(frozen=True)
class HeldStems(Columns):
    """An entry for each distinct stem of each candidate. `keys` are `owned` by the question."""

    columns: np.ndarray
    keys: np.ndarray
    roles: np.ndarray


@dataclass(frozen=True)
class HeldNames(Columns):
    """The same for names, with the columns of the index's `names` field."""

    columns: np.ndarray
    keys: np.ndarray
    counts: np.ndarray
    roles: np.ndarray
    places: np.ndarray
    sentences: np.ndarray


def taken(block: Block, part: Part, columns: list[str], rows: np.ndarray) -> pa.RecordBatch:
    """A table row for each of the corpus rows."""
    table, places = block.index.take(part, columns, rows)
    return table.take(places)


def sentence_at(passage: Passage, place: int) -> str:
    """The sentence that the index knows by this number. It is empty if the passage is only a title."""
    return "".join(sentences(passage.text[:MOST_CHARACTERS])[place : place + 1])


class Candidates:
    """A candidate is known by its question, the owner, and its column, which it keeps while others are added.

    `question_vectors` is [questions, dimensions], and `background` is the mean vector of unrelated questions.
    """

    def __init__(
        self, block: Block, encoder: EncoderSpec, terms: Terms, question_vectors: np.ndarray, background: np.ndarray
    ) -> None:
        self._block, self._encoder, self._background = block, encoder, background
        self.terms, self.question_vectors = terms, question_vectors
        # [questions, columns]: each candidate's corpus row, or −1.
        self.rows = np.full((len(block), 1), -1)
        # For each question, [its candidates, dimensions].
        self.vectors = [np.zeros((0, len(background)), np.float32)] * len(block)
        # Facts that depend on one candidate and its question alone: [questions, columns], and perhaps [terms].
        self._facts: Features = {}
        self.stems: HeldStems
        self.names: HeldNames

    def __getitem__(self, fact: str) -> np.ndarray:
        return self._facts[fact]

    def add(self, owners: np.ndarray, rows: np.ndarray) -> None:
        """Adds each corpus row to its owner's candidates, unless it is −1 or among them already."""
        size, is_first = self._block.index.size, not self._facts
        known = (np.arange(len(self.rows))[:, None] * size + self.rows)[self.rows >= 0]
        owners, rows = np.divmod(np.setdiff1d((owners * size + rows)[rows >= 0], known), size)
        before, added = (self.rows >= 0).sum(axis=1), np.bincount(owners, minlength=len(self.rows))
        columns, width = before[owners] + counting_within(added), max((before + added).max(), 1)
        self.rows = widened(self.rows, width, -1)
        self.rows[owners, columns] = rows
        self.is_present = self.rows >= 0

        stems = taken(self._block, STEMS, [*STEM_COLUMNS, *WORD_COLUMNS, "title"], rows)
        held_stems, stem_facts = self._by_stems(stems, owners, columns)
        held_names, name_facts = self._by_names(taken(self._block, NAMES, NAME_COLUMNS, rows), owners, columns)
        self.stems = held_stems if is_first else self.stems.followed_by(held_stems)
        self.names = held_names if is_first else self.names.followed_by(held_names)
        facts = self._by_vectors(rows, added) | stem_facts | name_facts | self._by_words(stems, owners, stem_facts)
        for name, values in facts.items():
            earlier = self._facts.get(name, np.zeros((len(self.rows), 0, *values.shape[1:]), values.dtype))
            self._facts[name] = widened(earlier, width)
            self._facts[name][owners, columns] = values

    def similarity_to(self, owners: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """[owners, columns]: the cosine with each owner's vector, rescaled so that an unrelated question scores 0."""
        cosines, floor = np.zeros((len(owners), self.rows.shape[1])), self["floor"][owners]
        for row, owner, vector in zip(cosines, owners.tolist(), vectors, strict=True):
            row[: len(self.vectors[owner])] = self.vectors[owner] @ vector
        return (cosines - floor) / (1 - floor)

    def compared(self, groups: list[np.ndarray], vectors: np.ndarray) -> dict[str, np.ndarray]:
        """Each group of [passages, dimensions] against its own vector, with the results end to end."""
        cosine = np.concatenate([group @ vector for group, vector in zip(groups, vectors, strict=True)])
        floor = np.minimum(np.concatenate([group @ self._background for group in groups]), 0.99)
        return {"cosine": cosine, "floor": floor, "similarity": (cosine - floor) / (1 - floor)}

    # Each of the following gives arrays with a row for each new candidate.

    def _by_vectors(self, rows: np.ndarray, added: np.ndarray) -> Features:
        by_owner = np.split(self._block.index.unit_vectors(self._encoder, rows), added.cumsum()[:-1])
        self.vectors = [np.vstack(both) for both in zip(self.vectors, by_owner, strict=True)]
        return self.compared(by_owner, self.question_vectors)

    def _matching_terms(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For `owned` stem keys: the term that each match is, and its place among the keys."""
        owners, term_numbers = np.nonzero(self.terms.is_term)
        matches, places = equal_pairs(owned(self.terms.keys[owners, term_numbers], owners), keys)
        return term_numbers[matches], places

    def _by_stems(self, table: pa.RecordBatch, owners: np.ndarray, columns: np.ndarray) -> tuple[HeldStems, Features]:
        numbers, keys, counts, roles = flattened(table, STEM_COLUMNS)
        held = HeldStems(columns[numbers], owned(keys, owners[numbers]), roles)
        term_numbers, places = self._matching_terms(held.keys)
        shape, cells = (len(table), self.terms.keys.shape[1]), (numbers[places], term_numbers)
        role = largest_at(shape, cells, roles[places])
        count = sum_at(shape, cells, counts[places]) + (role > StemRole.TEXT)
        length = table["word_keys"].value_lengths().to_numpy()
        return held, {
            "covers": count > 0,
            "in_title": role > StemRole.TEXT,
            "in_heading": role == StemRole.HEADING,
            # BM25's term frequency, against a fixed length so that it means the same in every corpus.
            "saturated": (count / (count + 1.2 * (0.4 + 0.6 * length[:, None] / 80))).astype(np.float32),
            "title": table["title"].to_numpy(),
            "title_stems": np.bincount(numbers[roles > StemRole.TEXT], minlength=len(table)),
            "heading_stems": np.bincount(numbers[roles == StemRole.HEADING], minlength=len(table)),
        }

    def _by_words(self, table: pa.RecordBatch, owners: np.ndarray, stem_facts: Features) -> Features:
        terms, (numbers, words, stems, word_sentences) = self.terms, flattened(table, WORD_COLUMNS)
        word_owners = owners[numbers]
        term_numbers, places = self._matching_terms(owned(stems, word_owners))
        # For each term, a bit for each sentence that has it. The heading counts as part of every sentence.
        sentence_bits = np.zeros(stem_facts["covers"].shape, np.int64)
        np.bitwise_or.at(sentence_bits, (numbers[places], term_numbers), 1 << word_sentences[places].astype(np.int64))
        sentence_bits[stem_facts["in_heading"]] = (1 << LAST_SENTENCE + 1) - 1
        by_sentence = np.unique(np.append(numbers[places] * 64 + word_sentences[places], np.arange(len(table)) * 64))
        holders, sentence = np.divmod(by_sentence, 64)
        bits, weights = sentence_bits[holders] >> sentence[:, None], terms.weights[owners[holders]]

        covers = ((bits & 1) * weights).sum(axis=1).astype(np.float32)
        best = np.lexsort((-covers, holders))[np.searchsorted(holders, np.arange(len(table)))]

        pairs = terms.spans[terms.spans.ends - terms.spans.starts == 2]
        pair_keys = longer_phrase_keys(words[:-1], words[1:])
        matches, places = equal_pairs(owned(pairs.keys, pairs.owners), owned(pair_keys, word_owners[1:]))
        is_inside = numbers[places] == numbers[places + 1]
        cells = numbers[places[is_inside]], pairs.starts[matches[is_inside]]
        pair_masses = largest_at((len(table), terms.word_keys.shape[1]), cells, pairs.masses[matches[is_inside]])
        whole_mass = np.maximum(2 * terms.word_rarity.sum(axis=1), 1e-9)
        return {
            "sentence_bits": sentence_bits,
            "sentence_cover": covers[best],
            "best_sentence": sentence[best],
            "pair_share": (pair_masses.sum(axis=1) / whole_mass[owners]).astype(np.float32),
        }

    def _by_names(self, table: pa.RecordBatch, owners: np.ndarray, columns: np.ndarray) -> tuple[HeldNames, Features]:
        numbers, keys, *described = flattened(table, NAME_COLUMNS)
        held = HeldNames(columns[numbers], owned(keys, owners[numbers]), *described)
        matches, places = equal_pairs(owned(self.terms.spans.keys, self.terms.spans.owners), held.keys)
        spans, roles, numbers = self.terms.spans[matches], held.roles[places], numbers[places]
        # Of the headings that the question has, the main one counts, or else the one of most mass.
        order = np.lexsort((-spans.starts, spans.masses, roles, numbers))
        best = order[(roles[order] >= NameRole.HEADING) & np.append(np.diff(numbers[order]) > 0, True)[: len(order)]]

        def of_heading(values: np.ndarray) -> np.ndarray:
            return largest_at((len(table),), (numbers[best],), values).astype(np.float32)

        return held, {
            "name_mass": largest_at((len(table),), (numbers,), spans.masses).astype(np.float32),
            "heading_mass": of_heading(spans.masses[best]),
            "is_main_heading": of_heading(roles[best] == NameRole.MAIN_HEADING),
            "heading_nameness": of_heading(self.terms.most_name_like(spans[best])),
            "heading_start": of_heading(spans.starts[best]),
            "heading_end": of_heading(spans.ends[best]),
        }
