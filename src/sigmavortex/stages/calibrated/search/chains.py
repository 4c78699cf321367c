"""A beam search for chains of evidence, and what it says about each candidate."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from sigmavortex.stages.calibrated.search.arrays import Features, lead, rank, widened
from sigmavortex.stages.calibrated.search.links import Chains
from sigmavortex.stages.calibrated.search.spiral import Spiral

# From features, and [groups, columns] that marks the candidates to score, to their probabilities. Others get 0.
Scorer = Callable[[Features, np.ndarray], np.ndarray]

# How many chains of one, two and three passages are followed.
BEAMS = (3, 2, 1)
# A chain is followed only if it is at least this likely, or is the best start.
_WORTH_FOLLOWING = 0.06
# The weight of what was believed before a turn, against chains whose probabilities are their weights.
_PRIOR = 0.05


class ChainTurn(NamedTuple):
    """The chains of one length that were followed."""

    chains: Chains
    # [chains]: the probability that all of the chain is evidence.
    weights: np.ndarray
    # [chains, columns]: the probability that each candidate is evidence too, given that.
    onward: np.ndarray

    @property
    def joint(self) -> np.ndarray:
        return self.weights[:, None] * self.onward

    def likeliest_longer(self, count: int) -> tuple[Chains, np.ndarray]:
        """Each question's likeliest chains with one more passage. Two orders of the same passages are one chain."""
        columns = np.argsort(-self.onward, axis=1, kind="stable")[:, :count]
        numbers, columns = np.repeat(np.arange(len(columns)), columns.shape[1]), columns.ravel()
        owners, weights = self.chains.owners[numbers], self.joint[numbers, columns]
        members = np.column_stack([self.chains.members[numbers], columns])
        order = np.lexsort((-weights, owners))
        as_sets = np.column_stack([owners, np.sort(members, axis=1)])[order]
        order = order[np.sort(np.unique(as_sets, axis=0, return_index=True)[1])]
        ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
        is_best_start = (ranks == 0) & (weights[order] > 0) & (members.shape[1] == 1)
        order = order[(ranks < count) & ((weights[order] >= _WORTH_FOLLOWING) | is_best_start)]
        return Chains(owners[order], members[order]), weights[order]


def search_chains(spiral: Spiral, first: Scorer, step: Scorer, turns: int) -> list[ChainTurn]:
    """The turns from length 0, whose one empty chain a question leads to its first passages."""
    candidates, owners = spiral.candidates, np.arange(len(spiral.candidates.rows))
    starts = first(spiral.question_features, candidates.is_present)
    searched = [ChainTurn(Chains(owners, np.zeros((len(owners), 0), int)), np.ones(len(owners)), starts)]
    for beam in BEAMS[:turns]:
        chains, weights = searched[-1].likeliest_longer(beam)
        if not len(weights):
            break
        features = spiral.turn(chains)
        searched.append(ChainTurn(chains, weights, step(features, chains.others(candidates))))
    # Candidates that joined after a turn count as 0 in it.
    return [turn._replace(onward=widened(turn.onward, candidates.rows.shape[1])) for turn in searched]


def _by_question(combine: np.ufunc, by_chain: np.ndarray, turn: ChainTurn, questions: int) -> np.ndarray:
    """[questions, columns] from [chains, columns]. A question without a chain in this turn gets 0."""
    owners, starts = np.unique(turn.chains.owners, return_index=True)
    combined = np.zeros((questions, by_chain.shape[1]))
    combined[owners] = combine.reduceat(by_chain, starts, axis=0)
    return combined


def depths(searched: list[ChainTurn]) -> np.ndarray:
    """[questions, columns]: each candidate's hop from 0, its place in the likeliest chain of two or more with it."""
    best, depth = np.zeros((2, *searched[0].onward.shape))
    for turn in searched[1:]:
        (owners, members), joint = turn.chains, turn.joint
        hops = np.full(joint.shape, members.shape[1])
        np.put_along_axis(joint, members, joint.max(axis=1, keepdims=True), axis=1)
        np.put_along_axis(hops, members, np.arange(members.shape[1]), axis=1)
        likeliest = _by_question(np.maximum, joint, turn, len(best))
        its_hop = _by_question(np.maximum, np.where(joint == likeliest[owners], hops, 0), turn, len(best))
        best, depth = np.maximum(best, likeliest), np.where(likeliest > best, its_hop, depth)
    return depth


def chain_features(searched: list[ChainTurn], is_present: np.ndarray) -> Features:
    """[questions, columns] or [questions, 1]."""
    first, nothing = searched[0].onward, np.zeros(is_present.shape)
    # Each has an entry for each length of chain, from 0.
    beliefs, ends_here, leads_on = [first], [first], [nothing]
    best_onward, all_joint, all_weight = nothing, 0.3 * first, nothing + 0.3
    for turn in searched[1:]:
        by_question = partial(_by_question, turn=turn, questions=len(first))
        is_member = np.zeros(turn.onward.shape, bool)
        np.put_along_axis(is_member, turn.chains.members, True, axis=1)
        joint = by_question(np.add, turn.joint)
        weight = by_question(np.add, np.where(is_member, 0, turn.weights[:, None]))
        beliefs.append(np.where(weight > 0, (joint + _PRIOR * beliefs[-1]) / (weight + _PRIOR), beliefs[-1]))
        ends_here.append(by_question(np.maximum, turn.joint))
        leads_on.append(by_question(np.maximum, np.where(is_member, turn.joint.max(axis=1, keepdims=True), 0)))
        best_onward = np.maximum(best_onward, by_question(np.maximum, turn.onward))
        all_joint, all_weight = all_joint + joint, all_weight + weight
    for _ in range(len(searched), len(BEAMS) + 1):
        beliefs.append(beliefs[-1])
        ends_here.append(nothing)
        leads_on.append(nothing)
    reached, expected = np.maximum.reduce(ends_here), all_joint / all_weight
    return {
        # The probability that the candidate is evidence, from the question alone.
        "first": first,
        "first_rank": rank(first, is_present),
        # The probability of the likeliest chain that ends in it.
        "reached": reached,
        "reached_rank": rank(reached, is_present),
        # The same where it is the second passage, and the third.
        "reached_1": ends_here[1],
        "reached_2": ends_here[2],
        # The probability of the likeliest chain of two passages, and of three, that goes on from it.
        "leads_on_1": leads_on[1],
        "leads_on_2": leads_on[2],
        # Its probability, averaged over all the chains that it could join.
        "expected": expected,
        "expected_rank": rank(expected, is_present),
        "expected_lead": lead(expected, is_present),
        # The same over the chains of one, two and three passages.
        **{f"expected_{length}": beliefs[length] for length in (1, 2, 3)},
        # Its highest probability after any chain, however unlikely that chain is.
        "best_onward": best_onward,
        # The probability of the question's likeliest chain of two.
        "best_pair": ends_here[1].max(axis=1, keepdims=True),
    }
