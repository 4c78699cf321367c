"""How each candidate connects to passages that are taken to be on the evidence chain."""

import numpy as np

from sigmavortex.stages.calibrated.candidates import Candidates, Features, lead, rank

# Places among the candidates, in the order of the hops.
Chain = tuple[int, ...]

_LINK = (
    "names_it", "names_it_salience", "names_it_loosely", "title_overlap", "is_named_by", "named_in_question_too",
    "shared_name", "shared_whole_name", "shared_names", "bridge", "bridge_early", "same_title", "asked_name",
    "bridge_in_title", "title_explained", "bridge_repeats",
)  # fmt: skip
_NEAR_WORDS = 10


class Source:
    """A passage that links are followed from. Its bridges are the names it brings that the question does not have."""

    def __init__(self, pool: Candidates, place: int, rarities: dict[str, float]) -> None:
        self._pool, self._rarities = pool, rarities
        self.digest = digest = pool.digests[place]
        query = pool.query
        asked = set(query.words)
        self.bridges = {name: rarities[name] for name in digest.names if not asked.issuperset(name.split())}
        hits = [
            (at, weight / len(digest.places[term]))
            for term, weight in zip(query.terms, query.weights, strict=True)
            for _, at in digest.places.get(term, ())
        ]
        at, weights = np.reshape(hits, (-1, 2)).T
        places = np.array([digest.names[name].place for name in self.bridges])
        nearness = np.exp(-np.abs(places[:, None] - at) / _NEAR_WORDS) @ weights
        # A name is likelier to be the bridge where it stands near the question's words.
        self.salience = dict(zip(self.bridges, (nearness / max(nearness.max(initial=0), 1e-9)).tolist(), strict=True))
        self.strength = {
            name: value * (0.5 + 0.5 * self.salience[name]) * (1 if digest.names[name].whole else 0.6)
            for name, value in self.bridges.items()
        }
        self._links = np.zeros((0, len(_LINK)))
        self._near = np.zeros((0, len(query.terms)))

    def links(self) -> tuple[np.ndarray, np.ndarray]:
        """For every candidate its link features, and which question terms stand in its sentence that has the bridge."""
        new = [self._link(place) for place in range(len(self._links), len(self._pool))]
        if new:
            self._links = np.vstack([self._links, [link for link, _ in new]])
            self._near = np.vstack([self._near, [near for _, near in new]])
        return self._links, self._near

    def _link(self, place: int) -> tuple[list[float], list[bool]]:
        mine, other, query = self.digest, self._pool.digests[place], self._pool.query
        bridges, strength = self.bridges, self.strength
        shared = bridges.keys() & other.names.keys()
        heading = other.headings[0] if other.headings else ""
        same_title = bool(mine.title) and mine.title == other.title
        called = [name for name in other.headings if name in shared and not same_title]
        calls = [name for name in mine.headings if name in other.names and not same_title]
        near = [False] * len(query.terms)
        best = max(shared, key=lambda name: (strength[name] * (1 + other.names[name].whole), name), default="")
        if best:
            sentence = other.names[best].sentence
            for column, term in enumerate(query.terms):
                near[column] = term in other.heading_stems or any(
                    at == sentence for at, _ in other.places.get(term, ())
                )
        whole = [bridges[name] for name in shared if mine.names[name].whole and other.names[name].whole]
        explained = sum(root in mine.places or root in query.columns for root in other.title_stems)
        fresh = other.heading_stems - query.columns.keys()
        return [
            max((bridges[name] * (1 if mine.names[name].whole else 0.5) for name in called), default=0),
            max((self.salience[name] for name in called), default=0),
            bool(heading) and not same_title and f" {heading} " in mine.spaced and (2 if fresh else 1),
            len(fresh & mine.places.keys()) / len(other.heading_stems) if fresh else 0,
            max((bridges[name] for name in calls if name in bridges), default=0),
            max((self._rarities[name] for name in calls if name not in bridges), default=0),
            max((bridges[name] for name in shared), default=0),
            max(whole, default=0),
            sum(sorted(value**2 for value in whole)),
            strength[best] * (1 if other.names[best].whole else 0.6) if best else 0,
            1 / (1 + other.names[best].place / _NEAR_WORDS) if best else 0,
            same_title,
            max(
                (self._rarities[name] for name in mine.names.keys() & other.names.keys() if name not in bridges),
                default=0,
            ),
            max((strength[name] for name in shared if other.names[name].place == 0), default=0),
            explained / max(len(other.title_stems), 1),
            other.spaced.count(f" {best} ") if best else 0,
        ], near


def link_features(pool: Candidates, chain: Chain, sources: list[Source], rest_vector: np.ndarray) -> Features:
    """`rest_vector` encodes what the chain leaves of the question."""
    query, members = pool.query, list(chain)
    each = [source.links() for source in sources]
    links = dict(zip(_LINK, np.max([link for link, _ in each], axis=0).T, strict=True))
    last = dict(zip(_LINK, each[-1][0].T, strict=True))
    near = np.max([near for _, near in each], axis=0)
    left = ~pool.covers[members].any(axis=0)
    left_share = max(float(query.weights @ left), 1e-9)
    others = np.ones(len(pool))
    others[members] = 0
    gain = pool.covers @ (query.weights * left)
    rest_bm25 = pool.saturated @ (query.weights * left) / left_share
    rest = pool.similarity_to(rest_vector) * others
    kinship = np.max([pool.similarity_to(pool.vectors[member]) for member in members], axis=0)
    direct = np.maximum(links["names_it"], links["is_named_by"])
    linked = np.maximum(links["bridge"], direct) * others
    joint = linked * (np.maximum(rest, 0) + 0.5 * rest_bm25 + 0.1)
    return links | {
        "chain_length": float(len(chain)),
        "left": left_share,
        "names_left": float(query.name_rarity @ left),
        "terms_left": float(left.sum()),
        "gain": gain,
        "gain_share": gain / left_share,
        "gain_lead": lead(gain / left_share),
        "name_gain": pool.covers @ (query.name_rarity * left),
        "plain_gain": pool.covers @ (query.plain_weights * left),
        "title_gain": pool.in_title @ (query.rarity * left),
        "title_repeat": pool.in_title @ (query.rarity * ~left),
        "own_gain": pool.covers @ (query.rarity * left / np.maximum(pool.covers.sum(axis=0), 1)),
        "repeat": pool.covers @ (query.name_weights * ~left),
        "near_gain": near @ (query.weights * left) / left_share,
        "rest_bm25": rest_bm25,
        "rest_bm25_rank": rank(rest_bm25),
        "rest": rest,
        "rest_lead": lead(rest),
        "rest_rank": rank(rest),
        "rest_rise": rest - pool.similarity,
        "kinship": kinship,
        "last_link": np.maximum(last["names_it"], last["bridge"]),
        "direct_links": float((direct * others > 0.3).sum()),
        "linked_lead": lead(linked),
        "joint": joint,
        "joint_lead": lead(joint),
        "joint_rank": rank(joint),
        "direct_lead": lead((direct > 0) * joint),
    }
