"""The `calibrated` profile. SDC's gate, CPG and RFG are the published code, over an SDS that is learned."""

from pathlib import Path

from sigmavortex.errors import InputError
from sigmavortex.runtime.corpus import IndexedCorpus
from sigmavortex.runtime.step import StepSettings
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages import cpg, reading, rfg, sdc, staleness
from sigmavortex.stages.calibrated import answer_check, ccb, fv, sigma, tve, vrc
from sigmavortex.stages.calibrated.calibrating import add_nulls, add_weights
from sigmavortex.stages.calibrated.confidence import estimate_confidence
from sigmavortex.stages.calibrated.files import with_files_read
from sigmavortex.stages.profile import Profile, Questions
from sigmavortex.stages.support.measuring import JUDGE


class CalibratedProfile(Profile):
    choosing = (
        tve.search,
        vrc.keep_nearest,
        sigma.gate,
        staleness.score_freshness,
        sdc.gate,
        cpg.purge,
        rfg.select,
        answer_check.before_reading,
        ccb.order_by_hop,
    )
    answering = (reading.first_answer, fv.verify_and_retry, answer_check.after_reading, estimate_confidence)
    verifier = JUDGE
    gates_passages = False

    def check(self, settings: Settings) -> None:
        has_retriever = settings.retriever != "dense" or settings.enabled_plugins("retriever")
        if has_retriever or settings.rerank.enabled or settings.expand.enabled:
            raise InputError(
                "The `calibrated` profile has its own search, so it takes no retriever, `rerank` or `expand`. "
                "Start from `naive`, `sigma_rag` or `paper`."
            )
        if settings.answer_check.enabled and not (settings.sdc.enabled and settings.relevance):
            raise InputError("`answer_check` needs SDC and a `relevance` model. Turn it off with answer_check=false.")
        if settings.domain != "general":
            raise InputError("A `domain` is a preset of `paper` and `vortex`, and does nothing under `calibrated`.")

    def has_sds(self, settings: Settings) -> bool:
        return settings.sdc.enabled

    def with_files(self, settings: Settings, folder: Path) -> Settings:
        return with_files_read(settings, folder)

    def calibrate(self, settings: StepSettings, corpus: IndexedCorpus, questions: Questions) -> list[str]:
        add_weights(corpus.calibrations, settings)
        return add_nulls(corpus, settings, questions)
