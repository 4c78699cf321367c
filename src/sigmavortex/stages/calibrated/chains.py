"""A beam search for chains of evidence, and what it says about each candidate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sigmavortex.stages.calibrated.candidates import Candidates, Features, lead, rank
from sigmavortex.stages.calibrated.links import Chain
from sigmavortex.stages.calibrated.spiral import Spiral

# From the features of several pools to a probability for each of their candidates.
Judge = Callable[[Sequence[Features]], list[np.ndarray]]

# How many chains of one, two and three passages are followed.
BEAMS = (3, 3, 2)
# A chain is followed only if it is at least this likely, or is the best start.
_WORTH_FOLLOWING = 0.06
# The weight of what was believed before a turn, against chains whose probabilities are their weights.
_PRIOR = 0.05


class Followed(NamedTuple):
    chain: Chain
    # The probability that all of the chain is evidence, and that each candidate is, given that.
    weight: float
    onward: np.ndarray


@dataclass
class Search:
    pool: Candidates
    # The probability that each candidate is evidence, from the question alone.
    first: np.ndarray
    followed: list[Followed] = field(default_factory=list)

    def likeliest(self, length: int, count: int) -> dict[Chain, float]:
        """Chains of a length, with their probabilities. Two orders of the same passages are one chain."""
        shorter = [each for each in (Followed((), 1, self.first), *self.followed) if len(each.chain) == length - 1]
        options = [
            (weight * float(onward[place]), (*chain, place))
            for chain, weight, onward in shorter
            for place in np.argsort(-onward, kind="stable")[:count].tolist()
        ]
        chosen: dict[frozenset[int], tuple[Chain, float]] = {}
        for weight, chain in sorted(options, reverse=True):
            if len(chosen) < count and (weight >= _WORTH_FOLLOWING or (length == 1 and not chosen)):
                chosen.setdefault(frozenset(chain), (chain, weight))
        return dict(chosen.values())

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Candidates that joined the pool later count as 0."""
        return np.concatenate([values, np.zeros(len(self.pool) - len(values))])

    def depths(self) -> np.ndarray:
        """Each candidate's hop, from 0: its place in the likeliest chain of two or more that holds it."""
        best, depth = np.zeros(len(self.pool)), np.zeros(len(self.pool))
        for chain, weight, onward in self.followed:
            joint = weight * self.spread(onward)
            hops = np.full(len(joint), len(chain))
            joint[list(chain)], hops[list(chain)] = joint.max(), range(len(chain))
            best, depth = np.maximum(best, joint), np.where(joint > best, hops, depth)
        return depth


def search_chains(spiral: Spiral, first: Judge, step: Judge, turns: int) -> list[Search]:
    starts = first([spiral.own_features(owner) for owner in range(len(spiral.pools))])
    searches = [Search(pool, start) for pool, start in zip(spiral.pools, starts, strict=True)]
    for length, beam in enumerate(BEAMS[:turns], 1):
        chains = {
            (owner, chain): weight
            for owner, search in enumerate(searches)
            for chain, weight in search.likeliest(length, beam).items()
        }
        if not chains:
            break
        for ((owner, chain), weight), onward in zip(chains.items(), step(spiral.turn(list(chains))), strict=True):
            onward[list(chain)] = 0
            searches[owner].followed.append(Followed(chain, weight, onward))
    return searches


def chain_features(search: Search) -> Features:
    """`reached` is the probability of the likeliest chain that ends in a candidate; `expected` averages over chains."""
    first = search.spread(search.first)
    onward, inside = np.zeros((2, len(search.followed), len(first)))
    for number, each in enumerate(search.followed):
        onward[number], inside[number, list(each.chain)] = search.spread(each.onward), 1
    weights = np.array([each.weight for each in search.followed])
    lengths = np.array([len(each.chain) for each in search.followed])
    joint = weights[:, None] * onward
    leads_on = inside * joint.max(axis=1, keepdims=True, initial=0)
    features: Features = {"first": first, "first_rank": rank(first), "first_best": float(first.max(initial=0))}
    belief = first
    for length in range(1, len(BEAMS) + 1):
        here = lengths == length
        belief = (joint[here].sum(axis=0) + _PRIOR * belief) / (weights[here] @ (1 - inside[here]) + _PRIOR)
        features[f"expected_{length}"] = belief
        features[f"reached_{length}"] = joint[here].max(axis=0, initial=0)
        features[f"leads_on_{length}"] = leads_on[here].max(axis=0, initial=0)
    reached = np.maximum(joint.max(axis=0, initial=0), first)
    expected = (joint.sum(axis=0) + 0.3 * first) / (weights @ (1 - inside) + 0.3)
    return features | {
        "reached": reached,
        "reached_rank": rank(reached),
        "expected": expected,
        "expected_rank": rank(expected),
        "expected_lead": lead(expected),
        "best_onward": onward.max(axis=0, initial=0),
        "best_pair": float(joint[lengths == 1].max(initial=0)),
    }
