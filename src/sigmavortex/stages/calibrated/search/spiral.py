"""Gathering candidates for a block of questions: around each question (TVE), then around chains of passages (VRC)."""

from collections.abc import Sequence

import numpy as np

from sigmavortex.index.lexical.word_forms import plain_words, stem_keys
from sigmavortex.model_io import unit_length
from sigmavortex.runtime.block import Block, Owners
from sigmavortex.runtime.keys import equal_pairs, owned
from sigmavortex.runtime.pool import gather
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.stages import Bm25
from sigmavortex.stages.calibrated.search.arrays import Features
from sigmavortex.stages.calibrated.search.candidates import Candidates, sentence_at
from sigmavortex.stages.calibrated.search.fragments import background_fragments
from sigmavortex.stages.calibrated.search.links import Chains, link_features
from sigmavortex.stages.calibrated.search.matching import dense_features, lexical_features
from sigmavortex.stages.calibrated.search.sources import Mentions, Sources
from sigmavortex.stages.calibrated.search.terms import Terms, as_text
from sigmavortex.stages.retrieval import search_space

_BY_FREQUENCY, _BY_PRESENCE = Bm25(), Bm25(k1=0, b=0)
# How many linked passages a turn looks at. It scans no vectors but theirs, so its cost hardly grows with the corpus.
_DEEP = 50
# Commoner names and terms are not searched for: their postings are most of the cost, and they lead everywhere.
_LEAST_RARITY = 0.33
_MOST_NAME_WORDS, _MOST_HOP_WORDS = 8, 14

# For each search, the weight of each key.
KeyWeights = list[dict[int, float]]


class Spiral:
    """An `owner` is the number of a question in the block."""

    def __init__(self, block: Block, settings: Settings) -> None:
        self._block, self._settings, self._space = block, settings, search_space(settings, with_arms=False)
        terms, owners = Terms(block), np.arange(len(block))
        vectors, unrelated = self._encode(terms.texts), background_fragments(block)
        background = self._encode(unrelated, [0] * len(unrelated)).mean(axis=0)
        self.candidates = Candidates(block, settings.encoder, terms, vectors, background)
        hits = [block.search(self._space, vectors, 25).rows]
        if settings.tve.enabled:
            spans = _queries(len(block), terms.spans.owners, terms.spans.keys, terms.spans.masses + 0.1)
            hits += [
                self._match_terms(owners, terms.is_term, 15),
                block.match("titles", spans, 8, _BY_PRESENCE).rows,
                block.match("names", spans, 5, _BY_PRESENCE).rows,
            ]
        self._add(owners, np.hstack(hits))

    def turn(self, chains: Chains) -> Features:
        """Adds what each chain leads to, and describes every candidate as that chain's next passage."""
        block, candidates, owners = self._block, self.candidates, chains.owners
        width = candidates.rows.shape[1]
        cells, members = np.unique(owners[:, None] * width + chains.members, return_inverse=True)
        sources = Sources(block, candidates, *np.divmod(cells, width))
        is_covered = np.any(chains.covered_terms(candidates), axis=1)
        rests = candidates.terms.rests(owners, is_covered)
        texts = rests + self._hop_queries(chains, rests)
        rest_vectors, hop_vectors = np.split(self._encode(texts, np.tile(owners, 2)), 2)
        numbers, places = equal_pairs(members[:, -1], sources.mentions.sources)
        bridges = sources.mentions[places]
        is_searched = bridges.is_whole & (bridges.rarities >= _LEAST_RARITY)
        titles = _queries(len(owners), numbers, bridges.keys, bridges.strengths)
        names = _queries(len(owners), numbers, bridges.keys, np.where(is_searched, bridges.strengths, 0))
        by_title, by_name = (
            block.match(field, queries, _DEEP, _BY_PRESENCE, owners).rows
            for field, queries in (("titles", titles), ("names", names))
        )
        is_left = candidates.terms.is_term[owners] & ~is_covered
        by_terms = self._match_terms(owners, is_left, _DEEP)
        fitting = self._best_fitting(np.hstack([by_title, by_name]), by_terms, rest_vectors)
        by_both = self._match_terms(owners, is_left, 6, _name_words(len(owners), numbers, bridges))
        self._add(owners, np.hstack([by_title[:, :8], by_name[:, :5], by_terms[:, :4], by_both, fitting]))
        by_chain = {name: values[owners] for name, values in self.question_features.items()}
        return by_chain | link_features(candidates, chains, sources, members, rest_vectors, hop_vectors)

    def _hop_queries(self, chains: Chains, rests: list[str]) -> list[str]:
        """Each rest, and then the new words of the last passage's best sentence, among which the bridge should be."""
        candidates, cells = self.candidates, (chains.owners, chains.members[:, -1])
        passages, queries = self._block.passages(candidates.rows[cells]), []
        for owner, rest, passage, place in zip(
            chains.owners, rests, passages, candidates["best_sentence"][cells], strict=True
        ):
            words, asked = plain_words(sentence_at(passage, place)), {0, *candidates.terms.keys[owner].tolist()}
            new = [
                word
                for word, stem in zip(words, stem_keys(words), strict=True)
                if not (stem in asked or word.isdigit())
            ]
            queries.append(f"{rest} {as_text(new[:_MOST_HOP_WORDS])}")
        return queries

    def _best_fitting(self, linked: np.ndarray, by_terms: np.ndarray, rest_vectors: np.ndarray) -> np.ndarray:
        """Of the passages that each chain links to, those that best fit its rest by their vectors and their terms.

        `linked` holds the hits of two searches side by side. All are [chains, hits] corpus rows, padded with −1.
        """
        cells = np.flatnonzero(linked >= 0)
        firsts = np.unique(owned(linked.ravel()[cells], cells // linked.shape[1]), return_index=True)[1]
        numbers, places = np.divmod(cells[np.sort(firsts)], linked.shape[1])
        rows = linked[numbers, places]
        vectors = self._block.index.unit_vectors(self._settings.encoder, rows)
        by_chain = np.split(vectors, np.searchsorted(numbers, np.arange(1, len(linked))))
        fit = np.maximum(self.candidates.compared(by_chain, rest_vectors)["similarity"], 0) + 0.05
        term_numbers, term_places = np.nonzero(by_terms >= 0)
        in_terms, in_linked = equal_pairs(owned(by_terms[by_terms >= 0], term_numbers), owned(rows, numbers))
        fit[in_linked] += 0.7 * (term_places[in_terms] + 5.0) ** -0.5
        merit = np.zeros(linked.shape)
        merit[numbers, places] = fit * (places % (linked.shape[1] // 2) + 5.0) ** -0.25
        return gather(np.where(merit > 0, linked, -1), np.argsort(-merit, axis=1, kind="stable")[:, :12])

    def _encode(self, texts: Sequence[str], owners: Owners = None) -> np.ndarray:
        vectors = self._block.encode(self._settings.encoder, texts, owners)
        return vectors if self._settings.encoder.gives_unit_vectors else unit_length(vectors)

    def _match_terms(
        self, owners: np.ndarray, is_wanted: np.ndarray, k: int, more: KeyWeights | None = None
    ) -> np.ndarray:
        """`is_wanted` is [owners, terms]. `more` has further stems for each owner's query."""
        is_wanted = is_wanted & (self.candidates.terms.rarity[owners] >= _LEAST_RARITY)
        numbers, keys = np.nonzero(is_wanted)[0], self.candidates.terms.keys[owners][is_wanted]
        queries = _queries(len(owners), numbers, keys, np.ones(len(keys)))
        if more:
            queries = [further | query for further, query in zip(more, queries, strict=True)]
        return self._block.match("stems", queries, k, _BY_FREQUENCY, owners).rows

    def _add(self, owners: np.ndarray, rows: np.ndarray) -> None:
        """`rows` is [owners, hits]."""
        self.candidates.add(np.repeat(owners, rows.shape[1]), rows.ravel())
        # How each candidate matches the question itself.
        self.question_features = dense_features(self.candidates)
        if self._settings.tve.enabled:
            self.question_features |= lexical_features(self.candidates)


def _name_words(count: int, numbers: np.ndarray, bridges: Mentions) -> KeyWeights:
    """For each chain, the stems of its likeliest bridges.

    A common name has more passages than a turn looks at. Searched with the rest of the question, it leads to the one
    that has both.
    """
    is_searched = (bridges.stems > 0) & (bridges.rarities >= _LEAST_RARITY) & ~bridges.is_asked
    queries = _queries(count, numbers, bridges.stems, is_searched * (0.3 + 0.4 * bridges.saliences))
    return [dict(sorted(query.items(), key=lambda item: -item[1])[:_MOST_NAME_WORDS]) for query in queries]


def _queries(count: int, numbers: np.ndarray, keys: np.ndarray, weights: np.ndarray) -> KeyWeights:
    """Each key goes to the query of its number, unless its weight is 0."""
    queries: KeyWeights = [{} for _ in range(count)]
    is_used = weights > 0
    for number, key, weight in zip(*(values[is_used].tolist() for values in (numbers, keys, weights)), strict=True):
        queries[number][key] = weight
    return queries
