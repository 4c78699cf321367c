"""How each candidate connects to the passages of a chain, and how much it adds of what the chain leaves unanswered.

The rest is the question less the words that the chain has. A source is a passage of the chain, and a bridge is a name
that a source has and the question lacks. A feature that ends in `_rank` is that score's rank among the candidates, and
one in `_lead` its margin over the best of the others.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from sigmavortex.index.lexical.link_fields import NameRole, StemRole
from sigmavortex.runtime.keys import equal_pairs, owned
from sigmavortex.stages.calibrated.search.arrays import Features, largest_at, lead, rank, sum_at, weighted
from sigmavortex.stages.calibrated.search.candidates import Candidates
from sigmavortex.stages.calibrated.search.sources import UNMARKED, Sources

# By a name's role in a passage: how far the passage is about that name.
_ABOUTNESS = np.array([0.3, 0.6, 1, 1])


class Chains(NamedTuple):
    """Chains of one length."""

    # [chains]: the question of each.
    owners: np.ndarray
    # [chains, length]: its passages' columns among that question's candidates, in the order of the hops.
    members: np.ndarray

    def covered_terms(self, candidates: Candidates) -> np.ndarray:
        """[chains, length, terms]."""
        return candidates["covers"][self.owners[:, None], self.members]

    def others(self, candidates: Candidates) -> np.ndarray:
        """[chains, columns]: whether a column holds a candidate that is not on the chain."""
        is_other = candidates.is_present[self.owners]
        np.put_along_axis(is_other, self.members, False, axis=1)
        return is_other


def _name_links(candidates: Candidates, sources: Sources) -> tuple[Features, np.ndarray]:
    """[sources, columns] features, and [sources, columns, terms]: which terms stand in a sentence with the bridge."""
    shape, mentions = (len(sources), candidates.rows.shape[1]), sources.mentions
    matches, places = equal_pairs(owned(mentions.keys, sources.owners[mentions.sources]), candidates.names.keys)
    here, there = mentions[matches], candidates.names[places]
    cells, titles = (here.sources, there.columns), candidates["title"][sources.owners]
    same_title = (titles > 0) & (titles == candidates["title"][sources.owners, sources.columns][:, None])

    def largest(values: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
        return largest_at(shape, cells, np.where(is_counted, values, 0))

    is_bridge, is_marked, is_whole_there = ~here.is_asked, here.roles != UNMARKED, there.roles >= NameRole.WHOLE
    heads_there = (there.roles >= NameRole.HEADING) & ~same_title[cells]
    heads_here = (here.roles >= NameRole.HEADING) & ~same_title[cells]
    strengths = np.where(is_marked | heads_there, here.strengths * np.where(is_whole_there, 1, 0.6), 0)
    bridge = largest_at(shape, cells, strengths)
    is_strongest = (strengths > 0) & (strengths == bridge[cells])
    bits = candidates["sentence_bits"][sources.owners[here.sources[is_strongest]], there.columns[is_strongest]]
    pairs, term_numbers = np.nonzero(bits >> there.sentences[is_strongest, None] & 1)
    is_near = np.zeros((*shape, bits.shape[1]), bool)
    is_near[here.sources[is_strongest][pairs], there.columns[is_strongest][pairs], term_numbers] = True
    return {
        # The rarity of a bridge that is the candidate's heading.
        "names_it": largest(here.rarities * np.where(here.is_whole, 1, 0.5), is_bridge & heads_there),
        # How early the source mentions that bridge.
        "names_it_early": largest(here.earliness, is_bridge & heads_there),
        # 2 if the source mentions the candidate's main heading, or 1 if the question does too.
        "names_it_loosely": largest(np.where(is_bridge, 2, 1), heads_there & (there.roles == NameRole.MAIN_HEADING)),
        # The rarity of the source's heading, if the candidate mentions it.
        "is_named_by": largest(here.rarities, is_bridge & heads_here),
        # The rarity of the rarest bridge that the candidate has too.
        "shared_name": largest(here.rarities, is_bridge & is_marked),
        # The same for one that is no mere piece of a longer name in either.
        "shared_whole_name": largest(here.rarities, is_bridge & here.is_whole & is_whole_there),
        # The rarity of a name that the question, the source and the candidate all have.
        "asked_name": largest(here.rarities, here.is_asked & is_marked),
        # The strength of the strongest bridge that the candidate has.
        "bridge": bridge,
        # The same for one that stands in its title or opens its text.
        "bridge_in_title": largest(strengths, there.places == 0),
    }, is_near


def _stem_links(candidates: Candidates, sources: Sources) -> Features:
    """[sources, columns]. These need no capitals and no titles."""
    shape, stems = (len(sources), candidates.rows.shape[1]), sources.stems[~sources.stems.is_asked]
    matches, places = equal_pairs(owned(stems.keys, sources.owners[stems.sources]), candidates.stems.keys)
    cells, roles = (stems.sources[matches], candidates.stems.columns[places]), candidates.stems.roles[places]
    summed, rarities, owners = partial(sum_at, shape, cells), stems.rarities[matches], sources.owners
    whole = np.maximum(sum_at((len(sources),), (stems.sources,), stems.rarities**3), 1e-9)
    asked_in_title = candidates["in_title"].sum(axis=2)[owners]
    return {
        # The share of the candidate's title that the source or the question has.
        "title_explained": (summed(roles > StemRole.TEXT) + asked_in_title)
        / np.maximum(candidates["title_stems"][owners], 1),
        # The rarity of the rarest stem that both passages have and the question lacks.
        "shared_stem": largest_at(shape, cells, rarities),
        # The share of the source's rare stems that the candidate has.
        "shared_stems": (summed(rarities**3) / whole[:, None]).astype(np.float32),
    }


def _bridge_shares(
    candidates: Candidates, chains: Chains, sources: Sources, members: np.ndarray, fit: np.ndarray
) -> Features:
    """For each bridge, a softmax over the candidates that mention it, by how far each is about it and fits the rest.

    `fit` and the features are [chains, columns].
    """
    bridges = sources.mentions[~sources.mentions.is_asked & (sources.mentions.roles != UNMARKED)]
    slots, places = equal_pairs(members.ravel(), bridges.sources)
    numbers, bridges, is_other = slots // members.shape[1], bridges[places], chains.others(candidates)
    softmaxes, places = equal_pairs(owned(bridges.keys, chains.owners[numbers]), candidates.names.keys)
    is_entered = is_other[numbers[softmaxes], candidates.names.columns[places]]
    softmaxes, there = softmaxes[is_entered], candidates.names[places[is_entered]]
    cells, here = (numbers[softmaxes], there.columns), bridges[softmaxes]
    aboutness = _ABOUTNESS[there.roles] / (1 + there.places / 30) + 0.1 * np.minimum(there.counts, 4)
    odds = np.exp(6 * fit[cells] + 2 * aboutness)
    shares = np.where(here.is_whole, 1, 0.4) * odds / np.bincount(softmaxes, odds)[softmaxes]
    largest, salient = partial(largest_at, fit.shape, cells), shares * (0.2 + here.saliences)
    fitting = largest(salient * fit[cells]).astype(np.float32)
    return {
        # The candidate's largest share of any bridge.
        "share": largest(shares),
        # The same, weighted by how near the bridge stands to the question's words.
        "salient_share": largest(salient),
        # That again, weighted by the candidate's fit to the rest.
        "fitting_share": fitting,
        "fitting_share_lead": lead(fitting, is_other),
        # The sum of its salient shares, weighted by each bridge's rarity.
        "summed_shares": sum_at(fit.shape, cells, salient * here.rarities * aboutness),
    }


def link_features(
    candidates: Candidates, chains: Chains, sources: Sources, members: np.ndarray, rests: np.ndarray, hops: np.ndarray
) -> Features:
    """[chains, columns] or [chains, 1].

    `members` is [chains, length] and numbers the `sources`. `rests` and `hops` are the vectors of each chain's rest and
    of its hop query.
    """
    owners, terms, is_other = chains.owners, candidates.terms, chains.others(candidates)
    by_source, is_near = _name_links(candidates, sources)
    to_members = np.maximum.reduce([by_source[name] for name in ("bridge", "names_it", "is_named_by")])[members]
    among_members = np.take_along_axis(to_members, chains.members[:, None, :], axis=2) * (1 - np.eye(members.shape[1]))
    links = {name: each[members].max(axis=1) for name, each in (by_source | _stem_links(candidates, sources)).items()}
    direct = np.maximum(links["names_it"], links.pop("is_named_by"))
    linked = np.maximum(links.pop("bridge"), direct)

    is_left = terms.is_term[owners] & ~np.any(chains.covered_terms(candidates), axis=1)
    left_weights = terms.weights[owners] * is_left
    left = np.maximum(left_weights.sum(axis=1, keepdims=True), 1e-9)
    covers = candidates["covers"][owners].astype(float)
    gain_share = weighted(covers, left_weights / left)
    last = [candidates.vectors[owner][column] for owner, column in zip(owners, chains.members[:, -1], strict=True)]
    rest, hop, closeness = (candidates.similarity_to(owners, vectors) for vectors in (rests, hops, np.array(last)))
    fit = np.maximum(rest, 0) + 0.5 * weighted(candidates["saturated"][owners], left_weights / left)
    joint, onward = linked * (fit + 0.1), rest + 0.6 * closeness
    return {
        **links,
        **_bridge_shares(candidates, chains, sources, members, fit),
        # The candidate's strongest link, by any kind of name, to some passage of the chain.
        "linked_lead": lead(linked, is_other),
        # Its weakest link to any of them.
        "linked_to_all": to_members.min(axis=1),
        # How well the least connected passage of the chain is linked to the others.
        "weakest_link": among_members.max(axis=2).min(axis=1, keepdims=True),
        # The share of the question's weight that the chain leaves.
        "left": left,
        # The share of the question's weight that the candidate adds.
        "gain": gain_share * left,
        "gain_lead": lead(gain_share, is_other),
        # The rarity of the terms that it adds, each divided among the candidates that have it.
        "exclusive_gain": weighted(covers, terms.rarity[owners] * is_left / np.maximum(covers.sum(axis=1), 1)),
        # The share of the rest that stands in one sentence with the bridge.
        "near_gain": weighted(is_near[members].any(axis=1), left_weights / left),
        # Its similarity to the rest.
        "rest": rest,
        "rest_rank": rank(rest, is_other),
        # Its similarity to the hop query.
        "hop": hop,
        "hop_lead": lead(hop, is_other),
        "hop_rank": rank(hop, is_other),
        # Its similarity to the rest, plus 0.6 of that to the chain's last passage.
        "onward_lead": lead(onward, is_other),
        "onward_rank": rank(onward, is_other),
        # Its strongest link times its fit to the rest.
        "joint": joint,
        "joint_lead": lead(joint, is_other),
        "joint_rank": rank(joint, is_other),
        # The same lead, where only a link through either passage's heading counts.
        "direct_lead": lead(np.where(direct > 0, joint, 0), is_other),
    }
