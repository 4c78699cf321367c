"""Gathering candidates for a block of questions: around each question (TVE), then around chains of passages (VRC)."""

from collections.abc import Mapping, Sequence

import numpy as np

from sigmavortex.hashing import text_key
from sigmavortex.model_io import unit_length
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.stages import Bm25
from sigmavortex.stages.block import Block
from sigmavortex.stages.calibrated.candidates import Candidates, Features
from sigmavortex.stages.calibrated.links import Chain, Source, link_features
from sigmavortex.stages.calibrated.query import Query, rarity
from sigmavortex.stages.retrieval import search_space

# Their mean vector shows what cosine an encoder gives to texts that have nothing to do with each other.
_UNRELATED = (
    "who painted the ceiling of the chapel", "how do i repair a leaking tap", "what is the boiling point of ethanol",
    "when did the war end", "which team won the cup final", "where is the largest desert", "who sang the theme song",
    "what does the central bank do", "why do leaves change colour", "how many players are on a side",
    "what is the capital of the province", "who wrote the novel", "when was the company founded",
    "what causes a fever", "how does a compiler work", "which actor played the detective",
)  # fmt: skip
_BY_TERMS, _BY_PRESENCE = Bm25(), Bm25(k1=0, b=0)
# How deep a turn searches for passages that two of its searches agree on.
_DEEP = 100


class Spiral:
    """An `owner` is the number of a question in the block."""

    def __init__(self, block: Block, settings: Settings) -> None:
        self._block, self._settings = block, settings
        self._space = search_space(settings, with_arms=False)
        self._sources: dict[tuple[int, int], Source] = {}
        self._own: dict[int, Features] = {}
        queries, owners = self._queries(), list(range(len(block)))
        vectors = self._encode([query.text for query in queries])
        background = self._encode(_UNRELATED, [0] * len(_UNRELATED)).mean(axis=0)
        self.pools = [Candidates(query, vector, background) for query, vector in zip(queries, vectors, strict=True)]
        found = [block.search(self._space, vectors, 20).rows]
        if settings.tve.enabled:
            spans = [
                {span: query.mass[end] - query.mass[start] + 0.1 for span, (start, end) in query.spans.items()}
                for query in queries
            ]
            found += [
                block.match("terms", [dict.fromkeys(query.term_keys, 1.0) for query in queries], 15, _BY_TERMS).rows,
                self._look_up("titles", spans, 8, owners),
                self._look_up("names", spans, 5, owners),
            ]
        self._add(owners, list(np.hstack(found)))

    def own_features(self, owner: int) -> Features:
        """How each candidate matches the question itself."""
        if owner not in self._own:
            pool = self.pools[owner]
            self._own[owner] = pool.dense_features() | (pool.lexical_features() if self._settings.tve.enabled else {})
        return self._own[owner]

    def turn(self, chains: Sequence[tuple[int, Chain]]) -> list[Features]:
        """Adds what each (owner, chain) leads to, and describes every candidate as that chain's next passage."""
        block, owners = self._block, [owner for owner, _ in chains]
        sources = self._sources_of(chains)
        rests, left = [], []
        for owner, chain in chains:
            pool = self.pools[owner]
            covered = pool.covers[list(chain)].sum(axis=0) > 0
            rests.append(pool.query.without(covered))
            left.append({key: 1.0 for key, done in zip(pool.query.term_keys, covered, strict=True) if not done})
        vectors = self._encode(rests, owners)
        ends = [members[-1] for members in sources]
        whole = [{name: value for name, value in end.strength.items() if end.digest.names[name].whole} for end in ends]
        searches = zip(
            self._look_up("titles", [end.strength for end in ends], _DEEP, owners),
            self._look_up("names", whole, _DEEP, owners),
            block.match("terms", left, _DEEP, _BY_TERMS, owners).rows,
            block.search(self._space, vectors, _DEEP, owners).rows,
            strict=True,
        )
        self._add(owners, [_promising(*(rows[rows >= 0] for rows in found)) for found in searches])
        return [
            self.own_features(owner) | link_features(self.pools[owner], chain, members, vector)
            for (owner, chain), members, vector in zip(chains, sources, vectors, strict=True)
        ]

    def _encode(self, texts: Sequence[str], owners: list[int] | None = None) -> np.ndarray:
        vectors = self._block.encode(self._settings.encoder, texts, owners)
        return vectors if self._settings.encoder.gives_unit_vectors else unit_length(vectors)

    def _queries(self) -> list[Query]:
        index, queries = self._block.index, [Query(text) for text in self._block.texts]
        as_term = index.frequencies("terms", np.array([key for each in queries for key in each.term_keys], np.int64))
        as_name = index.frequencies("names", np.array([key for each in queries for key in each.name_keys], np.int64))
        ends = np.cumsum([len(query.terms) for query in queries])[:-1]
        for query, terms, names in zip(queries, np.split(as_term, ends), np.split(as_name, ends), strict=True):
            query.weigh(terms, names, index.size)
        return queries

    def _look_up(self, field: str, phrases: Sequence[Mapping[str, float]], k: int, owners: list[int]) -> np.ndarray:
        queries = [{text_key(text): weight for text, weight in own.items()} for own in phrases]
        return self._block.match(field, queries, k, _BY_PRESENCE, owners).rows

    def _sources_of(self, chains: Sequence[tuple[int, Chain]]) -> list[list[Source]]:
        index = self._block.index
        fresh = {(owner, place) for owner, chain in chains for place in chain} - self._sources.keys()
        names = list({name for owner, place in fresh for name in self.pools[owner].digests[place].names})
        frequencies = index.frequencies("names", np.array([text_key(name) for name in names], np.int64))
        rarities = dict(zip(names, rarity(frequencies, index.size).tolist(), strict=True))
        self._sources |= {(owner, place): Source(self.pools[owner], place, rarities) for owner, place in fresh}
        return [[self._sources[owner, place] for place in chain] for owner, chain in chains]

    def _add(self, owners: list[int], found: list[np.ndarray]) -> None:
        new: dict[int, dict[int, None]] = {}
        for owner, hits in zip(owners, found, strict=True):
            known = self.pools[owner].places
            new.setdefault(owner, {}).update((row, None) for row in hits.tolist() if row >= 0 and row not in known)
        distinct = np.array(sorted({row for own in new.values() for row in own}), np.int64)
        passages = self._block.passages(distinct)
        vectors = self._block.index.unit_vectors(self._settings.encoder, distinct)
        for owner, own in new.items():
            places = np.searchsorted(distinct, list(own))
            self.pools[owner].add(list(own), [passages[place] for place in places], vectors[places])
            self._own.pop(owner, None)


def _promising(titles: np.ndarray, names: np.ndarray, terms: np.ndarray, dense: np.ndarray) -> np.ndarray:
    """The first few rows of each search, and those that are both linked to the chain and close to what is left."""
    searches = (titles, names, terms, dense)
    rows, columns = np.unique(np.concatenate(searches), return_inverse=True)
    arms = np.repeat(np.arange(len(searches)), [len(found) for found in searches])
    merit = np.zeros((len(searches), len(rows)))
    merit[arms, columns] = (np.concatenate([np.arange(len(found)) for found in searches]) + 5.0) ** -0.5
    joint = merit[:2].sum(axis=0) * merit[2:].sum(axis=0)
    best = np.argsort(-joint, kind="stable")[:12]
    return np.concatenate([titles[:8], names[:5], terms[:4], dense[:4], rows[best[joint[best] > 0]]])
