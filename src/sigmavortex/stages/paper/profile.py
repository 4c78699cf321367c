"""The `paper` profile. With every stage off it is plain retrieval, so the baselines are configurations of it too."""

from sigmavortex.errors import InputError
from sigmavortex.runtime.corpus import IndexedCorpus
from sigmavortex.runtime.step import StepSettings
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages import cpg, expansion, reading, retrieval, rfg, sdc, staleness
from sigmavortex.stages.paper import ccb, fv, sigma, tve, vrc
from sigmavortex.stages.paper.sdc import score_drift
from sigmavortex.stages.profile import Profile, Questions


class PaperProfile(Profile):
    choosing = (
        retrieval.retrieve,
        expansion.expand_pool,
        tve.score,
        retrieval.rerank,
        vrc.rank_on_spiral,
        sigma.gate,
        staleness.score_freshness,
        score_drift,
        sdc.gate,
        cpg.purge,
        rfg.select,
        ccb.order_by_depth,
    )
    answering = (reading.first_answer, fv.verify_and_retry)
    verifier = fv.PUBLISHED
    gates_passages = True

    def check(self, settings: Settings) -> None:
        if settings.expand.enabled and settings.retriever not in ("dense", "hybrid", "hyde"):
            raise InputError("`expand` adds vector searches, so it needs the dense, hybrid or hyde retriever.")

    def has_sds(self, settings: Settings) -> bool:
        return tve.needs_parses(settings)

    def calibrate(self, settings: StepSettings, corpus: IndexedCorpus, questions: Questions) -> list[str]:
        """A corpus that is too small for a noise floor stops only a system whose gate is on."""
        if settings.encodes and (key := sigma.floor_key(settings)) not in corpus.calibrations:
            try:
                corpus.calibrations[key] = sigma.NoiseFloor.of(sigma.unrelated_cosines(corpus.index, settings))
            except InputError:
                if settings.sigma.threshold is not None:
                    raise
        return []
