"""The passages that links are followed from, and the names and rare stems by which they may lead on."""

from dataclasses import dataclass

import numpy as np

from sigmavortex.index.lexical.link_fields import NameRole
from sigmavortex.index.lexical.word_forms import longer_phrase_keys
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.keys import equal_pairs, flattened, owned
from sigmavortex.stages.calibrated.search.arrays import Columns, largest_at
from sigmavortex.stages.calibrated.search.candidates import NAMES, STEMS, Candidates, taken
from sigmavortex.stages.calibrated.search.terms import rarity

NEAR_WORDS = 10
_REACH = 4 * NEAR_WORDS
_NEARNESS = np.exp(-np.abs(np.arange(-_REACH, _REACH + 1)) / NEAR_WORDS)
_LONGEST_UNMARKED_TITLE = 10
# The role of a title that stands in the text without capitals, as all do in Chinese.
UNMARKED = -1


@dataclass(frozen=True)
class Mentions(Columns):
    """An entry for each name of each source, in the order of the sources."""

    sources: np.ndarray
    keys: np.ndarray
    roles: np.ndarray
    rarities: np.ndarray
    # Whether the question has the name too. If it does not, the name may be the bridge to the next hop.
    is_asked: np.ndarray
    # How near it stands to the question's words, from 0 to 1.
    saliences: np.ndarray
    # 1 at the start of its passage, and falling towards 0.
    earliness: np.ndarray
    # The stem of a name of one word, and otherwise 0.
    stems: np.ndarray

    @property
    def is_whole(self) -> np.ndarray:
        return self.roles >= NameRole.WHOLE

    @property
    def strengths(self) -> np.ndarray:
        """How likely each is to be the bridge."""
        strengths = self.rarities * (0.5 + 0.5 * self.saliences) * np.where(self.is_whole, 1, 0.6)
        return np.where(self.is_asked, 0, strengths)


@dataclass(frozen=True)
class Stems(Columns):
    """An entry for each distinct stem of each source."""

    sources: np.ndarray
    keys: np.ndarray
    rarities: np.ndarray
    is_asked: np.ndarray


class Sources:
    """A source is a candidate, given by its owner and its column."""

    def __init__(self, block: Block, candidates: Candidates, owners: np.ndarray, columns: np.ndarray) -> None:
        self._block, self._candidates, self.owners, self.columns = block, candidates, owners, columns
        rows = candidates.rows[owners, columns]
        table = taken(block, STEMS, ["keys", "word_keys", "word_stems"], rows)
        sources, keys = flattened(table, ["keys"])
        is_asked = (candidates.terms.keys[owners[sources]] == keys[:, None]).any(axis=1)
        self.stems = Stems(sources, keys, self._rarities("stems", keys, sources), is_asked)
        self._word_sources, self._words, self._word_stems = flattened(table, ["word_keys", "word_stems"])
        self._first_words = np.searchsorted(self._word_sources, np.arange(len(rows) + 1))
        self.mentions = self._mentions(rows)

    def __len__(self) -> int:
        return len(self.owners)

    def _rarities(self, field: str, keys: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return rarity(self._block.frequencies(field, keys, self.owners[sources]), self._block.index.size)

    def _mentions(self, rows: np.ndarray) -> Mentions:
        columns = ["keys", "roles", "places"]
        named = flattened(taken(self._block, NAMES, columns, rows), columns)
        named.append(self._rarities("names", named[1], named[0]))
        sources, keys, roles, places, rarities = map(np.concatenate, zip(named, self._unmarked_titles(), strict=True))
        # A name with capitals is also among the titles that are looked for without them. It counts once.
        first = np.unique(owned(keys, sources), return_index=True)[1]
        first = first[np.lexsort((first, sources[first]))]
        sources, keys, roles, places, rarities = (values[first] for values in (sources, keys, roles, places, rarities))
        terms, owners = self._candidates.terms, self.owners[sources]
        is_asked = np.isin(owned(keys, owners), owned(terms.spans.keys, terms.spans.owners))
        nearness = np.where(is_asked, 0, self._nearness_to_terms(sources, places))
        saliences = nearness / np.maximum(largest_at((len(self),), (sources,), nearness), 1e-9)[sources]
        earliness, stems = 1 / (1 + places / NEAR_WORDS), self._stems_at(sources, places, keys)
        return Mentions(sources, keys, roles, rarities, is_asked, saliences.astype(np.float32), earliness, stems)

    def _stems_at(self, sources: np.ndarray, places: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """The stem of the word at each place, if that word is the whole of the name with this key. Otherwise 0."""
        words, stems = self._first_words[sources] + places, np.zeros(len(keys), np.int64)
        is_in_text = words < self._first_words[sources + 1]
        words = words[is_in_text]
        stems[is_in_text] = np.where(self._words[words] == keys[is_in_text], self._word_stems[words], 0)
        return stems

    def _unmarked_titles(self) -> list[np.ndarray]:
        """Runs of words that are the heading of some passage, in the layout of the names.

        Such a run is no rarer than its words, since only the passages that it heads are known to hold it.
        """
        sources, words = self._word_sources, self._words
        matches, places = equal_pairs(owned(self.stems.keys, self.stems.sources), owned(self._word_stems, sources))
        word_rarity = largest_at(words.shape, (places,), self.stems.rarities[matches])
        starts = np.flatnonzero(word_rarity)
        keys, rarest, runs = np.zeros(len(starts), np.int64), np.zeros(len(starts)), []
        for length in range(_LONGEST_UNMARKED_TITLE):
            fits = starts + length < self._first_words[sources[starts] + 1]
            starts = starts[fits]
            keys = longer_phrase_keys(keys[fits], words[starts + length])
            rarest = np.maximum(rarest[fits], word_rarity[starts + length])
            runs.append((starts, keys, rarest))
        starts, keys, rarest = map(np.concatenate, zip(*runs, strict=True))
        is_title = self._block.frequencies("titles", keys, self.owners[sources[starts]]) > 0
        starts, keys, rarest = starts[is_title], keys[is_title], rarest[is_title]
        places = starts - self._first_words[sources[starts]]
        return [sources[starts], keys, np.full(len(keys), UNMARKED), places, rarest]

    def _nearness_to_terms(self, sources: np.ndarray, places: np.ndarray) -> np.ndarray:
        """For places in the sources: the weight of the question's terms, fading with their distance in words."""
        terms, word_sources = self._candidates.terms, self._word_sources
        owners, term_numbers = np.nonzero(terms.is_term)
        matches, hits = equal_pairs(
            owned(terms.keys[owners, term_numbers], owners), owned(self._word_stems, self.owners[word_sources])
        )
        _, kinds, repeats = np.unique(matches * len(self) + word_sources[hits], return_inverse=True, return_counts=True)
        # The sources lie end to end, far enough apart that none reaches into the next.
        weights = np.zeros(len(word_sources) + (len(self) + 2) * (_REACH + 1))
        weights[hits + word_sources[hits] * (_REACH + 1)] = (
            terms.weights[owners, term_numbers][matches] / repeats[kinds]
        )
        return np.convolve(weights, _NEARNESS, "same")[self._first_words[sources] + sources * (_REACH + 1) + places]
