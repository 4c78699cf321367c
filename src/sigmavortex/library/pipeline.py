"""Questions on one's own documents: a job's configuration, index and stages, in this process."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise, starmap
from pathlib import Path
from types import EllipsisType
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from rich.console import Console

from sigmavortex.cache.folders import cache_location
from sigmavortex.datasets.corpora.corpus import Corpus
from sigmavortex.datasets.documents import read_documents
from sigmavortex.datasets.loading import Dataset
from sigmavortex.errors import InputError, QuestionsFailed
from sigmavortex.executors.in_process import InProcess
from sigmavortex.executors.services import Services
from sigmavortex.indexing.building import build_indices
from sigmavortex.indexing.model_placement import prepare_plan
from sigmavortex.jobs.checks import check_together
from sigmavortex.jobs.configs import Config, bound_to_corpora, expand
from sigmavortex.jobs.job import Job
from sigmavortex.jobs.job_file import load_job
from sigmavortex.jobs.plan import Plan
from sigmavortex.library.function_reader import PROMPTS, FunctionCalls, FunctionSpec, Llm
from sigmavortex.library.result import Result
from sigmavortex.models import resolving
from sigmavortex.recipes.evaluation import Outcome, evaluate
from sigmavortex.recipes.stepping import choose_context
from sigmavortex.records import Passage, Question
from sigmavortex.results import views
from sigmavortex.running.calibration import calibrate
from sigmavortex.running.rows import Origin, RowWriter
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.corpus import IndexedCorpus
from sigmavortex.runtime.pool import Pool, gather
from sigmavortex.settings.base import flatten
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages import expansion, fv
from sigmavortex.stages.paper import sigma
from sigmavortex.stages.support.measuring import JUDGE
from sigmavortex.text import words

Value = TypeVar("Value")

_NAME = "corpus"
_ORIGIN = Origin(_NAME, "original", "squad", None)
_BLOCK_SIZE, _BLOCKS_AT_ONCE = 32, 32
# A job's budget suits the short answers that benchmarks score. A person's question may need sentences.
_PROSE_TOKENS = 256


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
        self._chunk_words = config.settings.chunk_words or chunk_words
        passages = read_documents(corpus, self._chunk_words, overlap_sentences, skipped, dates)
        self._dataset = Dataset(_NAME, "documents", _ORIGIN.scorer, [], Corpus(passages), False, None, dict(skipped))
        self._executor = InProcess(self._cache)
        try:
            self._prepare(job, config)
        except BaseException:
            self.close()  # or the program's exit would wait for the passages still to be encoded
            raise

    def __repr__(self) -> str:
        return f"Pipeline({self._folder.size:,} passages, system={self._config.system!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the models and ends their threads, also for the pipelines that `using` made from this one."""
        self._executor.close()

    def query(self, question: str) -> Result:
        """Without evidence the reader is not called."""
        return self.query_batch([question])[0]

    def query_batch(self, questions: Iterable[str]) -> list[Result]:
        """In order, with the models' calls batched. A question that a model cannot serve has the status `failed`."""
        by_block = self._on_blocks(questions, lambda block, asked: list(self._results(block, asked)))
        return sorted(
            (result for results in by_block for result in results), key=lambda result: int(result.row["query_id"])
        )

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
        parser = self._with_model("parser").parser
        return self._on_blocks([question], lambda block, _: expansion.analyse(block, parser))[0][0]

    def compare_answers(self, result: Result, answers: Sequence[str]) -> pd.DataFrame:
        """FV's scores of each answer against the result's context, the best grounded first."""
        if not result.has_evidence or not answers or isinstance(answers, str):
            raise InputError("Comparing takes a result that has evidence, and a list of answers.")
        settings = self._config.settings
        verifier = self._config.recipe.profile.verifier if settings.fv.enabled else JUDGE
        settings = self._with_model(verifier.role(settings)) if settings.fv.use_nli else settings
        passages = [Passage(shown.id, shown.title, shown.text) for shown in result.passages]
        given = [fv.AnswerToVerify(0, passages, answer) for answer in answers]
        [(scores, errors)] = self._on_blocks(
            [result.question], lambda block, _: verifier.grounding(block, settings, given)
        )
        scores.pop("support", None)
        if errors:
            raise InputError(f"{errors[0]}.")
        overlaps = {f"rouge_{n}": [views.rouge_n(answer, result.context, n) for answer in answers] for n in (1, 2)}
        is_accepted = scores["delta_r"] <= views.accepted_delta_r(result.settings)
        table = pd.DataFrame({"answer": answers, **overlaps, **scores, "accepted": is_accepted})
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
        chosen = self._chosen(questions)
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
            reader = FunctionSpec(stop=config.settings.reader.stop if config.settings.reader else ())
            config = replace(config, settings=config.settings.model_copy(update={"reader": reader}))
        elif (given := config.settings.reader) and "max_new_tokens" not in given.model_fields_set:
            roomy = given.model_copy(update={"max_new_tokens": _PROSE_TOKENS})
            config = replace(config, settings=config.settings.model_copy(update={"reader": roomy}))
        return job, config

    def _prepare(self, job: Job, config: Config) -> None:
        if config.settings.chunk_words not in (None, self._chunk_words):
            raise InputError("The corpus is cut already. For another `chunk_words`, make a new Pipeline.")
        check_together([config.settings], [self._dataset])
        configs = bound_to_corpora([config], [self._dataset])
        plan = prepare_plan(Plan(job, [self._dataset], {_NAME: {}}, configs, []), self._executor)
        built = build_indices(plan, self._executor, self._cache, self._console)
        [self._config], self._folder = plan.configs, built.folders[_NAME]
        # The cosines between passages of different documents. None where the corpus is too small to have any.
        self.noise_floor = self._executor.submit(self._noise_floor).result()
        measured = self._executor.submit(calibrate, self._folder, plan.configs, {"original": []}, False).result()
        self._calibrations = measured.calibrations
        skipped = [f"Skipped {kind.replace('_', ' ')}: {count:,}." for kind, count in self._dataset.notes.items()]
        # What was skipped in the corpus, and what the calibration has to say.
        self.notes: list[str] = skipped + built.notes + measured.notes

    def _noise_floor(self, services: Services) -> sigma.NoiseFloor | None:
        settings = self._config.recipe.all_settings
        if not settings.encodes:
            return None
        try:
            return sigma.NoiseFloor.of(sigma.unrelated_cosines(services.index(self._folder), settings))
        except InputError as error:
            if self._config.recipe.profile.gates_passages and settings.sigma.threshold is not None:
                raise InputError(
                    f"{error} Add documents, or use the `calibrated` system, which needs no floor."
                ) from None
            return None

    def _with_model(self, role: str) -> Settings:
        """With that model resolved, also where the system itself does not use it."""
        settings = self._config.settings
        if role in self._config.recipe.models:
            return settings
        return settings.model_copy(update={role: resolving.resolve(getattr(settings, role), on_gpu=False)})

    def _on_blocks(self, questions: Iterable[str], work: Callable[[Block, list[Question]], Value]) -> list[Value]:
        """The result for each block of the questions, in their order."""
        if isinstance(questions, str):
            raise InputError("This takes a list of questions. For one, use `query`.")
        asked = [Question(str(number), check_question(text)) for number, text in enumerate(questions)]

        def run(services: Services, start: int) -> tuple[int, Value]:
            calls = FunctionCalls(services, self._llm) if callable(self._llm) else services
            corpus = IndexedCorpus(services.index(self._folder), calls, calibrations=self._calibrations)
            chosen = asked[start : start + _BLOCK_SIZE]
            return start, work(corpus.block(chosen), chosen)

        starts = range(0, len(asked), _BLOCK_SIZE)
        try:
            done = dict(self._executor.map(run, ((start,) for start in starts), _BLOCKS_AT_ONCE))
        except QuestionsFailed as error:
            raise InputError(f"A model failed on a question: {min(error.reasons.values())}.") from None
        self._executor.flush()
        return [done[start] for start in starts]

    def _chosen(self, questions: Iterable[str]) -> list[pd.DataFrame]:
        """Each block's candidates before any reading, with their titles and texts."""

        def choose(block: Block, asked: list[Question]) -> pd.DataFrame:
            return self._candidates(block, RowWriter(block, asked, _ORIGIN), choose_context(block, self._config.recipe))

        return self._on_blocks(questions, choose)

    def _candidates(self, block: Block, writer: RowWriter, pool: Pool) -> pd.DataFrame:
        """With their titles and texts. The context's are as the reader saw them, which may be cut or rewritten."""
        # A profile whose gate judges whole questions records no z for single passages.
        if (floor := self.noise_floor) and "z" not in pool.scores and "cos_sem" in pool.scores:
            pool = pool.with_scores(z=(pool.scores["cos_sem"] - floor.mean) / floor.std)
        numbers, ranks = np.nonzero(gather(pool.rows, pool.ranking) >= 0)
        columns = pool.ranking[numbers, ranks]
        seen = {cell: passage for cell, passage in pool.rewritten.items() if pool.alive[cell]}
        cells = zip(numbers.tolist(), columns.tolist(), strict=True)
        passages = list(map(seen.get, cells, block.passages(pool.rows[numbers, columns])))
        texts = {name: pd.array([getattr(each, name) for each in passages], "str") for name in ("title", "text")}
        return writer.candidates(self._config, pool).to_pandas().assign(**texts)

    def _results(self, whole: Block, asked: list[Question]) -> Iterator[Result]:
        config, parameters = self._config, flatten(self._config.settings.identity())
        for numbers, outcome in whole.without_failures(partial(evaluate, recipe=config.recipe, asked=Counter())):
            block = whole.subset(numbers)
            writer = RowWriter(block, [asked[number] for number in numbers], _ORIGIN)
            if isinstance(outcome, Outcome):
                (pool, traced), rows = outcome, writer.queries(config, outcome.pool)
            else:
                pool, traced, rows = Pool.of(np.full((len(block), 1), -1)), [], writer.failed(config, outcome, None)
            candidates, traces = self._candidates(block, writer, pool), writer.traces(config, traced).to_pandas()
            texts = candidates.set_index("passage_id")[["title", "text"]]
            for row, scored, steps in zip(
                rows.to_pylist(), _slices(candidates, block), _slices(traces, block), strict=True
            ):
                yield Result.of(row, candidates[scored], texts[scored], parameters, traces[steps])


def _slices(table: pd.DataFrame, block: Block) -> list[slice]:
    """Each question's rows of a table, which has them in the block's order."""
    counts = Counter(table["query_id"].tolist())
    return list(starmap(slice, pairwise(accumulate((counts[key] for key in block.ids), initial=0))))


def check_question(text: str) -> str:
    """The question on one line."""
    if not isinstance(text, str) or not words(text):
        raise InputError("A question should be a string with at least one word.")
    return " ".join(text.encode(errors="replace").decode().split())


def _changes(domain: str | None, settings: Mapping[str, Any] | None) -> dict[str, Any]:
    return dict(settings or {}) | ({"domain": domain} if domain else {})
