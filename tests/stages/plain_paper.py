"""The published stages for one question, in plain Python, as the method states them."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass
class Text:
    row: int
    semantic: np.ndarray
    syntactic: np.ndarray
    causal: np.ndarray
    entities: set
    verbs: float = 0


def softmax(values):
    total = sum(map(math.exp, values))
    return [math.exp(value) / total for value in values]


def esr(tve, sds, divide_by_k=False):
    weights = softmax(tve)
    signal = sum(s * w for s, w in zip(sds, weights, strict=True))
    poison = sum((1 - s) * w for s, w in zip(sds, weights, strict=True))
    return signal / (poison / (len(sds) if divide_by_k else 1) + 1e-8)


def purge(window, tve, sds, own):
    window, purged = list(window), []
    while len(window) > own.min_window and len(purged) < own.max_rounds:
        if esr([tve[row] for row in window], [sds[row] for row in window], own.divide_by_k) >= own.theta:
            break
        purged.append(min(reversed(window), key=sds.get))
        window.remove(purged[-1])
    return window, purged


def causal_depths(question, window, own):
    depth = {each.row: 0 for each in window if each.entities & question.entities}
    for level in range(len(window)):
        last = [each for each in window if depth.get(each.row) == level]
        for each in window:
            if each.row not in depth and any(each.entities & other.entities for other in last):
                depth[each.row] = level + 1
    unreachable = max(depth.values(), default=0) + 1
    bonus = {each.row: own.depth_bonus * (each.verbs >= own.dense_verbs) for each in window}
    return {each.row: max(depth.get(each.row, unreachable) - bonus[each.row], 0) for each in window}


def choose(question, corpus, floor, settings):
    """The context and the ranking as corpus rows, and σ, SDS and ESR."""
    s = settings
    cosine = {each.row: float(each.semantic @ question.semantic) for each in corpus}
    tve = {
        each.row: s.tve.alpha * cosine[each.row]
        + s.tve.beta * float(each.syntactic @ question.syntactic)
        + s.tve.gamma * float(each.causal @ question.causal)
        for each in corpus
    }
    tve = tve if s.tve.enabled else cosine
    window, dropped = sorted(tve, key=lambda row: -tve[row])[: s.tve.pool], []

    def keep(kept):
        dropped[:0] = [row for row in window if row not in kept]
        window[:] = [row for row in window if row in kept]

    if s.vrc.enabled:
        centroid = np.mean([corpus[row].semantic for row in window], axis=0)
        decay = max(0.05, 0.5 * math.log10(10_000 / len(corpus))) if s.vrc.adaptive else s.vrc.decay
        spiral = {
            row: tve[row]
            * math.exp(-decay * np.linalg.norm(corpus[row].semantic - centroid))
            * math.cos(s.vrc.n * math.acos(min(cosine[row], 1)))
            for row in window
        }
        window.sort(key=lambda row: -spiral[row])
        keep(window[: s.vrc.keep])

    z = {row: (cosine[row] - floor.mean) / floor.std for row in window}
    result = {"sigma": max(z.values())}
    if s.sigma.enabled:
        keep([row for row in window if z[row] >= s.sigma.n])

    sds = {row: 1 - math.tanh(np.linalg.norm(question.causal - corpus[row].causal) / s.sdc.tau) for row in window}
    if s.sdc.enabled:
        passed = [row for row in window if sds[row] >= s.sdc.delta + 0.05 * s.sdc.strict]
        keep(passed if len(passed) >= s.cpg.min_window else sorted(window, key=lambda row: -sds[row])[:5])
    if s.cpg.enabled:
        window[:], purged = purge(window, tve, sds, s.cpg)
        dropped[:0] = purged[::-1]

    if s.rfg.enabled and window:
        signal = {row: sds[row] * w for row, w in zip(window, softmax([tve[row] for row in window]), strict=True)}
        share = {row: value / sum(signal.values()) for row, value in signal.items()}
        phi = {r: max(tve[r], 0) ** s.rfg.alpha * sds[r] ** s.rfg.beta * share[r] ** s.rfg.gamma for r in window}
        window.sort(key=lambda row: -phi[row])
    keep(window[: s.rfg.top_m])

    context = window
    if s.ccb.enabled:
        twins = [
            row
            for rank, row in enumerate(window)
            if any(corpus[row].semantic @ corpus[above].semantic >= s.ccb.dedup_threshold for above in window[:rank])
        ]
        keep([row for row in window if row not in twins])
        depth = causal_depths(question, [corpus[row] for row in window], s.ccb)
        context = sorted(window, key=lambda row: (window.index(row) + 1) * depth[row])
    result |= {"context": context, "ranked": window + dropped, "sds": math.nan, "esr": math.nan}
    if window:
        own = [sds[row] for row in window]
        result |= {"sds": sum(own) / len(own), "esr": esr([tve[row] for row in window], own, s.cpg.divide_by_k)}
    return result
