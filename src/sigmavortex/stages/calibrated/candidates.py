"""The candidates of one question, and how each matches the question itself."""

import numpy as np

from sigmavortex.records import Passage
from sigmavortex.stages.calibrated.digest import Digest, digest_of
from sigmavortex.stages.calibrated.query import Query

# By name, a value for each candidate or one for all.
Features = dict[str, np.ndarray | float]

_MATCH = (
    "length", "has_title", "title_mass", "title_words", "title_nameness", "alias_mass", "title_share", "suffix_hits",
    "name_mass", "pair_share", "sentence_cover", "title_start", "title_end",
)  # fmt: skip


class Candidates:
    """`background` is the mean vector of unrelated questions. A candidate is known by its place in `rows`."""

    def __init__(self, query: Query, vector: np.ndarray, background: np.ndarray) -> None:
        self.query, self.vector, self.background = query, vector, background
        self.rows: list[int] = []
        self.places: dict[int, int] = {}
        self.digests: list[Digest] = []
        self.vectors = np.zeros((0, len(vector)), np.float32)
        # Candidates by question terms.
        self.counts = np.zeros((0, len(query.terms)))
        self.in_title = np.zeros((0, len(query.terms)))
        self._match = np.zeros((0, len(_MATCH)))

    def __len__(self) -> int:
        return len(self.rows)

    def add(self, rows: list[int], passages: list[Passage], vectors: np.ndarray) -> None:
        digests = [digest_of(passage) for passage in passages]
        terms, shape = self.query.terms, (len(rows), len(self.query.terms))
        self.places |= {row: place for place, row in enumerate(rows, len(self.rows))}
        self.rows += rows
        self.digests += digests
        self.vectors = np.vstack([self.vectors, vectors])
        in_text = np.reshape([[len(r.places.get(term, ())) for term in terms] for r in digests], shape)
        in_title = np.reshape(
            [[term in r.title_stems or term in r.heading_stems for term in terms] for r in digests], shape
        )
        self.counts = np.vstack([self.counts, in_text + 2 * in_title])
        self.in_title = np.vstack([self.in_title, in_title])
        self._match = np.vstack([self._match, np.reshape([self._matches(r) for r in digests], (-1, len(_MATCH)))])
        self.covers = self.counts > 0
        lengths = self._match[:, :1]
        # BM25's term frequency, against a fixed length so that it means the same in every corpus.
        self.saturated = self.counts / (self.counts + 1.2 * (0.4 + 0.6 * lengths / 80))
        self.floor = self.vectors @ self.background
        self.similarity = self.similarity_to(self.vector)

    def similarity_to(self, vector: np.ndarray) -> np.ndarray:
        """Cosine, rescaled so that an unrelated question scores 0 whatever the encoder."""
        return (self.vectors @ vector - self.floor) / (1 - self.floor)

    def _matches(self, digest: Digest) -> list[float]:
        query = self.query
        spans, mass = query.spans, query.mass
        found = [spans.get(heading) for heading in digest.headings]
        start, end = next(filter(None, found), (0, 0))
        is_first = bool(found and found[0])
        named = [spans[name] for name in spans.keys() & digest.names.keys()]
        in_sentence = [0.0] * digest.sentence_count
        everywhere = 0.0
        for term, weight in zip(query.terms, query.weights.tolist(), strict=True):
            if term in digest.heading_stems:
                everywhere += weight
            elif term in digest.places:
                for sentence in {sentence for sentence, _ in digest.places[term]}:
                    in_sentence[sentence] += weight
        pairs = sum(mass[place + 2] - mass[place] for pair, place in query.pairs if pair in digest.spaced)
        return [
            digest.length,
            bool(digest.title),
            (mass[end] - mass[start]) * is_first,
            end - start,
            query.word_nameness[start:end].max() if end else 0,
            mass[end] - mass[start],
            len(query.columns.keys() & digest.heading_stems) / max(len(digest.heading_stems), 1),
            len(query.columns.keys() & (digest.title_stems - digest.heading_stems)),
            max((mass[last] - mass[first] for first, last in named), default=0),
            pairs / max(2 * mass[-1], 1e-9),
            everywhere + max(in_sentence),
            start,
            end,
        ]

    def dense_features(self) -> Features:
        top = np.sort(self.similarity)[::-1][:10] if len(self) else np.zeros(1)
        return {
            "similarity": self.similarity,
            "similarity_gap": self.similarity - top[0],
            "similarity_rank": rank(self.similarity),
            "similarity_z": (self.similarity - top.mean()) / (top.std() + 0.01),
            "similarity_lead": lead(self.similarity),
        }

    def lexical_features(self) -> Features:
        """A candidate is `named` if the question has its heading, and not merely inside a longer heading."""
        query = self.query
        match = dict(zip(_MATCH, self._match.T, strict=True))
        start, end = match.pop("title_start"), match.pop("title_end")
        inside = (start[:, None] >= start) & (end[:, None] <= end)
        is_named = (end > 0) & ~(inside & (match["title_words"][:, None] < match["title_words"])).any(axis=1)
        rivals = (inside & inside.T).sum(axis=1) * is_named
        beaten = (inside & inside.T & (self.similarity[:, None] < self.similarity)).sum(axis=1) * is_named
        bm25 = self.saturated @ query.weights
        cover = self.covers @ query.weights
        sharers = np.maximum(self.covers.sum(axis=0), 1)
        hybrid = self.similarity + bm25
        return match | {
            "named": is_named * match["alias_mass"],
            "named_rivals": rivals,
            "named_rank": beaten,
            "named_count": float((is_named / np.maximum(rivals, 1) * (match["alias_mass"] > 0.9)).sum()),
            "name_mass_lead": lead(match["name_mass"]),
            "bm25": bm25,
            "bm25_lead": lead(bm25),
            "bm25_rank": rank(bm25),
            "cover": cover,
            "cover_lead": lead(cover),
            "name_cover": self.covers @ query.name_weights,
            "name_cover_lead": lead(self.covers @ query.name_weights),
            "plain_cover": self.covers @ query.plain_weights,
            "title_cover": self.in_title @ query.weights,
            "sentence_cover_lead": lead(match["sentence_cover"]),
            "pair_share_lead": lead(match["pair_share"]),
            "own_cover": self.covers @ (query.rarity / sharers),
            "rarest_match": (self.covers * query.rarity).max(axis=1, initial=0),
            "missing_names": ~self.covers @ query.name_rarity,
            "hybrid_lead": lead(hybrid),
            "hybrid_rank": rank(hybrid),
            "terms": float(len(query.terms)),
            "compares": float(query.compares),
        }


def rank(scores: np.ndarray) -> np.ndarray:
    """How many score higher, up to 30: beyond that it would tell the size of the pool."""
    return np.minimum(len(scores) - np.searchsorted(np.sort(scores), scores, side="right"), 30)


def lead(scores: np.ndarray) -> np.ndarray:
    """The margin over the best of the others."""
    second, best = np.sort(np.append(scores, [0, 0]))[-2:]
    return scores - np.where(scores == best, second, best)
