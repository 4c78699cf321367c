"""How each candidate connects to the passages of a chain, and how much it adds of what the chain leaves unanswered."""

from functools import partial
from typing import NamedTuple

import numpy as np

from sigmavortex.index.link_fields import NameRole, StemRole
from sigmavortex.runtime.keys import equal_pairs, owned
from sigmavortex.stages.calibrated.arrays import Features, largest_at, lead, rank, sum_at, weighted
from sigmavortex.stages.calibrated.candidates import Candidates
from sigmavortex.stages.calibrated.sources import NEAR_WORDS, UNMARKED, Sources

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
    is_shared, is_whole = is_bridge & is_marked, is_bridge & here.is_whole & is_whole_there
    strengths = np.where(is_marked | heads_there, here.strengths * np.where(is_whole_there, 1, 0.6), 0)
    bridge = largest_at(shape, cells, strengths)
    is_strongest = (strengths > 0) & (strengths == bridge[cells])
    bits = candidates["sentence_bits"][sources.owners[here.sources[is_strongest]], there.columns[is_strongest]]
    pairs, term_numbers = np.nonzero(bits >> there.sentences[is_strongest, None] & 1)
    is_near = np.zeros((*shape, bits.shape[1]), bool)
    is_near[here.sources[is_strongest][pairs], there.columns[is_strongest][pairs], term_numbers] = True
    return {
        "names_it": largest(here.rarities * np.where(here.is_whole, 1, 0.5), is_bridge & heads_there),
        "names_it_salience": largest(here.saliences, is_bridge & heads_there),
        "names_it_loosely": largest(np.where(is_bridge, 2, 1), heads_there & (there.roles == NameRole.MAIN_HEADING)),
        "is_named_by": largest(here.rarities, is_bridge & heads_here),
        "named_in_question_too": largest(here.rarities, here.is_asked & heads_here),
        "shared_name": largest(here.rarities, is_shared),
        "shared_whole_name": largest(here.rarities, is_whole),
        "shared_names": sum_at(shape, cells, np.where(is_whole, here.rarities**2, 0)),
        "asked_name": largest(here.rarities, here.is_asked & is_marked),
        "bridge": bridge,
        "bridge_in_title": largest(strengths, there.places == 0),
        "bridge_early": largest(1 / (1 + there.places / NEAR_WORDS), is_strongest),
        "bridge_repeats": largest(there.counts, is_strongest),
        "bridge_salience": largest(here.saliences, is_strongest),
        "bridge_sentence_cover": largest(here.sentence_covers, is_strongest),
        "salient_name": largest(here.saliences, is_bridge & here.is_whole),
        "same_title": same_title,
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
        "heading_overlap": summed(roles == StemRole.HEADING) / np.maximum(candidates["heading_stems"][owners], 1),
        "title_explained": (summed(roles > StemRole.TEXT) + asked_in_title)
        / np.maximum(candidates["title_stems"][owners], 1),
        "shared_stem": largest_at(shape, cells, rarities),
        "shared_stems": (summed(rarities**3) / whole[:, None]).astype(np.float32),
    }


def _contests(
    candidates: Candidates, chains: Chains, sources: Sources, members: np.ndarray, fit: np.ndarray
) -> Features:
    """Each name of a chain is contested by the candidates that have it too, and most of it goes to the one that is
    about the name and fits the rest best. `fit` and the features are [chains, columns].
    """
    bridges = sources.mentions[~sources.mentions.is_asked & (sources.mentions.roles != UNMARKED)]
    slots, places = equal_pairs(members.ravel(), bridges.sources)
    numbers, bridges, is_other = slots // members.shape[1], bridges[places], chains.others(candidates)
    contests, places = equal_pairs(owned(bridges.keys, chains.owners[numbers]), candidates.names.keys)
    is_entered = is_other[numbers[contests], candidates.names.columns[places]]
    contests, there = contests[is_entered], candidates.names[places[is_entered]]
    cells, here = (numbers[contests], there.columns), bridges[contests]
    aboutness = _ABOUTNESS[there.roles] / (1 + there.places / 30) + 0.1 * np.minimum(there.counts, 4)
    odds, wholeness = np.exp(6 * fit[cells] + 2 * aboutness), np.where(here.is_whole, 1, 0.4)
    won = wholeness * odds / np.bincount(contests, odds)[contests]
    largest, salient = partial(largest_at, fit.shape, cells), won * (0.2 + here.saliences)
    fitting = largest(salient * fit[cells]).astype(np.float32)
    about = largest(aboutness * wholeness * (0.3 + here.saliences) * here.rarities**0.5)
    return {
        "contest": largest(won),
        "contest_salient": largest(salient),
        "contest_fit": fitting,
        "contest_lead": lead(fitting, is_other),
        "contest_rank": rank(fitting, is_other),
        "contests": sum_at(fit.shape, cells, salient * here.rarities * aboutness),
        "about_bridge": about,
        "about_bridge_fit": about * (fit + 0.1),
        "about_bridge_lead": lead(about * (fit + 0.1), is_other),
    }


def link_features(
    candidates: Candidates, chains: Chains, sources: Sources, members: np.ndarray, rest_vectors: np.ndarray
) -> Features:
    """[chains, columns] or [chains, 1].

    `members` is [chains, length] and numbers the `sources`. `rest_vectors` encode what each chain leaves of its
    question, which is called the rest.
    """
    owners, terms, is_other = chains.owners, candidates.terms, chains.others(candidates)
    by_source, is_near = _name_links(candidates, sources)
    by_source |= _stem_links(candidates, sources)
    source_vectors = [
        candidates.vectors[owner][column] for owner, column in zip(sources.owners, sources.columns, strict=True)
    ]
    by_source["closeness"] = candidates.similarity_to(sources.owners, np.array(source_vectors))
    links = {name: values[members].max(axis=1) for name, values in by_source.items()}
    last = {name: by_source[name][members[:, -1]] for name in ("names_it", "bridge", "closeness")}

    covered = chains.covered_terms(candidates)
    is_left = terms.is_term[owners] & ~covered.any(axis=1)
    weights, rarity, name_rarity = terms.weights[owners], terms.rarity[owners], terms.name_rarity[owners]
    left_weights = weights * is_left
    left_share = np.maximum(left_weights.sum(axis=1, keepdims=True), 1e-9)
    covers, in_title = candidates["covers"][owners].astype(float), candidates["in_title"][owners].astype(float)
    gain_share = weighted(covers, left_weights / left_share)
    rest_bm25 = weighted(candidates["saturated"][owners], left_weights / left_share)
    rest = candidates.similarity_to(owners, rest_vectors)
    direct = np.maximum(links["names_it"], links["is_named_by"])
    linked = np.maximum(links["bridge"], direct)
    fit = np.maximum(rest, 0) + 0.5 * rest_bm25
    joint, onward = linked * (fit + 0.1), rest + 0.6 * last["closeness"]
    to_members = np.maximum.reduce([by_source[name] for name in ("bridge", "names_it", "is_named_by")])[members]
    among_members = np.take_along_axis(to_members, chains.members[:, None, :], axis=2) * (1 - np.eye(members.shape[1]))
    # A nested question is answered from the inside out, so the next hop's words stand beside those of the last.
    distances = np.abs(terms.places[owners][:, :, None] - terms.places[owners][:, None, :])
    beside_last = (np.exp(-distances / 4) * (covered[:, -1] * rarity)[:, None, :]).max(axis=2)
    return (
        links
        | _contests(candidates, chains, sources, members, fit)
        | {
            "linked_to_all": to_members.min(axis=1),
            "weakest_link": among_members.max(axis=2).min(axis=1, keepdims=True),
            "onward": onward,
            "onward_lead": lead(onward, is_other),
            "onward_rank": rank(onward, is_other),
            "chain_similarity": candidates["similarity"][owners[:, None], chains.members].max(axis=1, keepdims=True),
            "chain_named": candidates["heading_mass"][owners[:, None], chains.members].max(axis=1, keepdims=True),
            "chain_length": np.full((len(owners), 1), members.shape[1]),
            "left": left_share,
            "names_left": (name_rarity * is_left).sum(axis=1, keepdims=True),
            "terms_left": is_left.sum(axis=1, keepdims=True),
            "gain": gain_share * left_share,
            "gain_share": gain_share,
            "gain_lead": lead(gain_share, is_other),
            "name_gain": weighted(covers, name_rarity * is_left),
            "plain_gain": weighted(covers, terms.plain_weights[owners] * is_left),
            "title_gain": weighted(in_title, rarity * is_left),
            "title_repeat": weighted(in_title, rarity * ~is_left),
            "exclusive_gain": weighted(covers, rarity * is_left / np.maximum(covers.sum(axis=1), 1)),
            "adjacent_gain": weighted(covers, rarity * is_left * beside_last),
            "repeat": weighted(covers, terms.name_weights[owners] * ~is_left),
            "near_gain": weighted(is_near[members].any(axis=1), left_weights / left_share),
            "rest_bm25": rest_bm25,
            "rest_bm25_rank": rank(rest_bm25, is_other),
            "rest": rest,
            "rest_lead": lead(rest, is_other),
            "rest_rank": rank(rest, is_other),
            "rest_rise": rest - candidates["similarity"][owners],
            "last_link": np.maximum(last["names_it"], last["bridge"]),
            "last_closeness": last["closeness"],
            "closeness_lead": lead(links["closeness"], is_other),
            "shared_stems_lead": lead(links["shared_stems"], is_other),
            "direct_links": ((direct > 0.3) & is_other).sum(axis=1, keepdims=True),
            "linked_lead": lead(linked, is_other),
            "joint": joint,
            "joint_lead": lead(joint, is_other),
            "joint_rank": rank(joint, is_other),
            "direct_lead": lead(np.where(direct > 0, joint, 0), is_other),
        }
    )
