"""Questions on one's own documents: a job's configuration, index and stages, in this process."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path
from types import EllipsisType
from typing import Any, Self

import numpy as np
import pandas as pd
from rich.console import Console

from sigmavortex.datasets.corpus import Corpus
from sigmavortex.datasets.documents import read_documents
from sigmavortex.datasets.loading import Dataset
from sigmavortex.errors import InputError
from sigmavortex.executors.executor import InProcess
from sigmavortex.executors.tally import Tally
from sigmavortex.index.sharded import ShardedIndex
from sigmavortex.jobs.configs import Config, expand
from sigmavortex.jobs.job import Job
from sigmavortex.jobs.job_file import load_job
from sigmavortex.jobs.options import check_together
from sigmavortex.jobs.plan import Plan
from sigmavortex.library.function_reader import PROMPTS, FunctionCalls, FunctionSettings, Llm
from sigmavortex.library.result import Result
from sigmavortex.models.sources import resolve
from sigmavortex.pipeline.evaluation import choose_context
from sigmavortex.records import Question
from sigmavortex.results import schemas, views
from sigmavortex.running.calibration import calibrate
from sigmavortex.running.rows import Origin, RowWriter
from sigmavortex.running.runner import build_indices, cache_location, ready
from sigmavortex.running.tasks import served_and_failed
from sigmavortex.settings.base import flatten
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages import expansion, fv
from sigmavortex.stages.block import Block, QuestionsFailed
from sigmavortex.stages.paper import sigma
from sigmavortex.stages.pool import Pool
from sigmavortex.text import words

_NAME = "corpus"
_ORIGIN = Origin(_NAME, "original", "squad", None)
_BLOCK_SIZE = 32


class Pipeline:
    """Indexes and calibrates the corpus, then answers questions or refuses them.

    `corpus` is a folder, a file, a table, or a list of files, texts or `title`/`text` mappings. `llm` is a model's
    name, a mapping such as `{"name": ..., "base_url": ...}`, a function of context and question, or None to stop at
    the context; by default it is the system's reader. `settings` changes parameters by dotted name, as `set` does.
    """

    def __init__(
        self,
        corpus: Any,
        system: str | Path = "calibrated",
        domain: str | None = None,
        llm: str | Mapping[str, Any] | Llm | EllipsisType | None = ...,
        *,
        settings: Mapping[str, Any] | None = None,
        chunk_words: int = 120,
        overlap_sentences: int = 1,
        dates: bool | None = None,
        cache: str | Path | None = None,
        progress: bool = True,
    ) -> None:
        self._cache, self._console = cache_location(cache), Console(stderr=True, quiet=not progress)
        self._llm, self._system, self._changes = llm, str(system), _changes(domain, settings)
        job, config = self._configured()
        skipped: Counter[str] = Counter()
        dates = config.settings.staleness.enabled if dates is None else dates
        passages = read_documents(corpus, chunk_words, overlap_sentences, skipped, dates)
        self._dataset = Dataset(_NAME, "documents", _ORIGIN.scorer, [], Corpus(passages), False, None, dict(skipped))
        self._executor = InProcess(self._cache)
        try:
            self._prepare(job, config)
        except BaseException:
            self.close()  # or the program's exit would wait for the passages still to be encoded
            raise

    def __repr__(self) -> str:
        return f"Pipeline({self._index.size:,} passages, system={self._config.system!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the models' threads, also for the pipelines that `using` made from this one."""
        self._executor.close()

    def query(self, question: str) -> Result:
        """Without evidence the reader is not called."""
        return self.query_batch([question])[0]

    def query_batch(self, questions: Iterable[str]) -> list[Result]:
        """In order, with the models' calls batched. A question that a model cannot serve has the status `failed`."""
        results: dict[int, Result] = {}
        for block in self._blocks(questions):
            for served, outcome in served_and_failed(block, self._config):
                found = self._results(served, outcome if isinstance(outcome, list) else outcome.pool)
                results |= {int(each.row["query_id"]): each for each in found}
        return [results[number] for number in sorted(results)]

    def using(
        self, system: str | Path | None = None, domain: str | None = None, settings: Mapping[str, Any] | None = None
    ) -> "Pipeline":
        """Another system, domain or settings on the same corpus and loaded models. This pipeline stays as it is."""
        other = copy(self)
        other._system, other._changes = str(system or self._system), self._changes | _changes(domain, settings)
        other._prepare(*other._configured())
        return other

    def analyse(self, question: str) -> expansion.Analysis:
        """Its intent, entities and sub-questions."""
        settings = self._with_model("parser")
        with _plain_failures():
            return expansion.analyse(next(self._blocks([question])), settings)[0]

    def compare_answers(self, result: Result, answers: Sequence[str]) -> pd.DataFrame:
        """FV's scores of each answer against the result's context, the best grounded first."""
        if not result.has_evidence or not answers or isinstance(answers, str):
            raise InputError("Comparing takes a result that has evidence, and a list of answers.")
        own = self._config.settings
        settings = self._with_model("nli") if own.fv.use_nli else own
        claims = [(result.context, answer) for answer in answers]
        with _plain_failures():
            scores = fv.grounding(next(self._blocks([result.question])), settings, claims, [0] * len(claims))
        overlaps = {f"rouge_{n}": [views.rouge_n(answer, result.context, n) for answer in answers] for n in (1, 2)}
        table = pd.DataFrame({"answer": answers, **overlaps, **scores, "accepted": scores["delta_r"] <= own.fv.delta})
        return table.sort_values("delta_r", kind="stable", ignore_index=True)

    def compare_with_top_k(self, question: str, k: int = 5) -> pd.DataFrame:
        """The top k by cosine beside this system's context, and the stage that dropped each that it lacks."""
        if k < 1:
            raise InputError("k must be at least 1.")
        plain = copy(self)
        plain._system, plain._llm = "naive", None
        plain._changes = {"encoder": self._config.settings.encoder.model_dump(), "rfg.top_m": k, "tve.pool": k}
        plain._prepare(*plain._configured())
        [ours], [theirs] = self._chosen([question]), plain._chosen([question])
        return views.beside_top_k(ours, theirs)

    def fit_tau(self, questions: Iterable[str], acceptance: float = 0.72) -> float:
        """The `sdc.tau` at which this share of the candidates that reach SDC pass it. No reader is called."""
        chosen = list(self._chosen(questions))
        if not chosen:
            raise InputError("Fitting τ needs at least one question.")
        return views.fit_tau(pd.concat(chosen), acceptance, self._config.settings.sdc.threshold)

    def _configured(self) -> tuple[Job, Config]:
        llm, models = self._llm, {}
        if isinstance(llm, str) and "://" in llm:
            raise InputError('A server needs its model too: llm={"name": "MODEL", "base_url": "http://HOST:PORT/v1"}.')
        if llm is not ...:
            models["reader"] = "function" if callable(llm) else dict(llm) if isinstance(llm, Mapping) else llm
        changes = self._changes | (PROMPTS if callable(llm) else {})
        job = load_job({"datasets": [_NAME], "systems": [self._system], "set": changes, **models})
        [config], _ = expand(job)
        if config.settings.retriever == "oracle":
            raise InputError("The oracle reads gold passages, and questions asked here name none.")
        if callable(llm):
            config = replace(config, settings=FunctionSettings.model_construct(**dict(config.settings)))
        return job, config

    def _prepare(self, job: Job, config: Config) -> None:
        check_together([config.settings], [self._dataset])
        plan = ready(Plan(job, [self._dataset], {_NAME: {}}, [config], []), self._executor)
        [self._config], services = plan.configs, self._executor.services
        folder = build_indices(plan, self._executor, self._cache, self._console, Tally())[_NAME]
        self._index, settings = services.index(folder), self._config.settings
        # The cosines between passages of different documents. None where the corpus is too small to have any.
        self.noise_floor = _noise_floor(self._index, settings)
        calibration = calibrate(services, folder, [settings], {"original": []}, False)
        self._calibrations = calibration.values
        self._calls: Any = FunctionCalls(services.calls, self._llm) if callable(self._llm) else services.calls
        skipped = [f"Skipped {kind.replace('_', ' ')}: {count:,}." for kind, count in self._dataset.notes.items()]
        # What was skipped in the corpus, and what the calibration has to say.
        self.notes: list[str] = skipped + calibration.notes

    def _with_model(self, role: str) -> Settings:
        """With that model resolved, also where the system itself does not use it."""
        settings = self._config.settings
        if role in settings.models():
            return settings
        return settings.model_copy(update={role: resolve(getattr(settings, role), on_gpu=False)})

    def _blocks(self, questions: Iterable[str]) -> Iterator[Block]:
        if isinstance(questions, str):
            raise InputError("This takes a list of questions. For one, use `query`.")
        asked = [Question(str(number), check_question(text)) for number, text in enumerate(questions)]
        for start in range(0, len(asked), _BLOCK_SIZE):
            yield Block(asked[start : start + _BLOCK_SIZE], self._index, self._calls, self._calibrations)

    def _chosen(self, questions: Iterable[str]) -> Iterator[pd.DataFrame]:
        """Each block's candidates before any reading, with their titles and texts."""
        for block in self._blocks(questions):
            with _plain_failures():
                candidates, texts = self._candidates(block, choose_context(block, self._config.settings))
            yield candidates.join(texts, "passage_id")

    def _candidates(self, block: Block, pool: Pool) -> tuple[pd.DataFrame, pd.DataFrame]:
        # A profile whose gate judges whole questions records no z for single passages.
        if (floor := self.noise_floor) and "z" not in pool.scores and "cos_sem" in pool.scores:
            pool = pool.scored(z=(pool.scores["cos_sem"] - floor.mean) / floor.std)
        texts = pd.DataFrame(block.passages(np.unique(pool.rows[pool.rows >= 0])), None, schemas.PASSAGES.names)
        return RowWriter(block, _ORIGIN).candidates(self._config, pool).to_pandas(), texts.set_index("passage_id")

    def _results(self, block: Block, outcome: Pool | list[str]) -> Iterator[Result]:
        writer, parameters = RowWriter(block, _ORIGIN), flatten(self._config.settings.identity())
        if isinstance(outcome, list):
            rows = writer.failed(self._config, outcome)
            candidates, texts = self._candidates(block, Pool.of(np.full((len(block), 1), -1)))
        else:
            if callable(self._llm) and self._config.settings.profile == "calibrated":
                outcome = outcome.noted(confidence=None)  # it rests on a log-probability, which a function lacks
            rows = writer.queries(self._config, outcome)
            candidates, texts = self._candidates(block, outcome)
        for row in rows.to_pylist():
            own = candidates[candidates["query_id"] == row["query_id"]]
            yield Result.of(row, own, texts.loc[own["passage_id"]], parameters)


def check_question(text: str) -> str:
    """The question on one line."""
    if not isinstance(text, str) or not words(text):
        raise InputError("A question should be a string with at least one word.")
    return " ".join(text.encode(errors="replace").decode().split())


def _noise_floor(index: ShardedIndex, settings: Settings) -> sigma.NoiseFloor | None:
    try:
        return sigma.NoiseFloor.of(sigma.unrelated_cosines(index, settings)) if settings.encodes else None
    except InputError as error:
        if settings.profile == "paper" and settings.sigma.threshold is not None:
            raise InputError(f"{error} Add documents, or use the `calibrated` system, which needs no floor.") from None
        return None


def _changes(domain: str | None, settings: Mapping[str, Any] | None) -> dict[str, Any]:
    return dict(settings or {}) | ({"domain": domain} if domain else {})


@contextmanager
def _plain_failures() -> Iterator[None]:
    try:
        yield
    except QuestionsFailed as error:
        raise InputError(f"A model failed on a question: {min(error.reasons.values())}.") from None
