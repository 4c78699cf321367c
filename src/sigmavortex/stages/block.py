"""A block of questions, and the one interface through which stages reach models and the corpus."""

import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from sigmavortex.index.parts import PASSAGES, approximate_part, searched_part
from sigmavortex.index.ranking import Hits, View
from sigmavortex.index.sharded import ShardedIndex
from sigmavortex.records import Failure, Passage, Question, unpack_vectors
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.models import ModelSpec
from sigmavortex.settings.stages import Bm25

Value = TypeVar("Value")
Owners = Sequence[int] | np.ndarray | None
_MOST_SHARED = 128


class Answers(NamedTuple):
    outputs: list[Any]
    # What each output cost when it was first made.
    seconds: list[float]
    computed: int


class Calls(Protocol):
    """Models and searches behind the cache."""

    def ask(self, model: ModelSpec, method: str, inputs: Sequence[Any], cached: bool = True) -> Answers: ...

    def recall(self, shelf: str, inputs: Sequence[Any]) -> list[tuple[Any, float] | None]: ...

    def keep(self, shelf: str, inputs: Sequence[Any], entries: Sequence[tuple[Any, float]]) -> None: ...


class QuestionsFailed(Exception):
    """A model could not serve these questions of the block. The others are run again without them."""

    def __init__(self, reasons: dict[int, str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons


@dataclass
class Bill:
    """What a piece of work would cost alone: its own seconds per question and model calls, and the work it shares."""

    seconds: np.ndarray
    asked: Counter[str] = field(default_factory=Counter)
    shares: dict[Hashable, "Bill"] = field(default_factory=dict)

    def total(self) -> "Bill":
        bills = [self, *self.shares.values()]
        return Bill(np.sum([bill.seconds for bill in bills], 0), sum((bill.asked for bill in bills), Counter()))


class Block:
    """`owners` names the question that each input belongs to; by default there is one input per question."""

    def __init__(
        self,
        questions: Sequence[Question],
        index: ShardedIndex,
        calls: Calls,
        calibrations: Mapping[Hashable, Any] | None = None,
        per_question: bool = False,
    ) -> None:
        self.questions, self.index, self.calibrations = questions, index, calibrations or {}
        self.texts = [question.text for question in questions]
        self.computed: Counter[str] = Counter()
        self._calls, self._per_question = calls, per_question
        self._located = index.locate(
            key for each in questions for key in (*each.gold_ids, *each.hidden_ids, *each.own_ids * per_question)
        )
        self.views = [
            View(self.rows_of(each.hidden_ids), self.rows_of(each.own_ids) if per_question else None)
            for each in questions
        ]
        self._passages: dict[int, Passage] = {}
        self._shared: OrderedDict[Hashable, tuple[Any, Bill]] = OrderedDict()
        self._numbers: dict[Hashable, int] = {}
        self._bills = [Bill(np.zeros(len(questions)))]
        self._mark = self._clock()

    def __len__(self) -> int:
        return len(self.questions)

    def subset(self, numbers: Sequence[int]) -> "Block":
        questions = [self.questions[number] for number in numbers]
        block = Block(questions, self.index, self._calls, self.calibrations, self._per_question)
        block.computed = self.computed
        return block

    def rows_of(self, ids: Sequence[str]) -> tuple[int, ...]:
        """The corpus rows of ids that the questions name, less those that the corpus lacks."""
        return tuple(self._located[key] for key in ids if key in self._located)

    def number_of(self, key: Hashable) -> int:
        """A short stand-in for a long key."""
        return self._numbers.setdefault(key, len(self._numbers))

    def shared(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Computes once for all configurations, and bills each as if it had run alone."""
        if key not in self._shared:
            with self.billed() as bill:
                self._shared[key] = compute(), bill
            if len(self._shared) > _MOST_SHARED:
                self._shared.popitem(last=False)
        self._shared.move_to_end(key)
        value, bill = self._shared[key]
        self._bills[-1].shares |= bill.shares | {key: bill}
        return value

    def remembered(self, name: str, how: Any, compute: Callable[["Block"], Sequence[Any]]) -> list[Any]:
        """A plain value per question, cached by the corpus, its text, what it may see and `how`."""
        shelf = f"{name}-{self.index.folder.corpus[:16]}"
        inputs = [(text, view, how) for text, view in zip(self.texts, self.views, strict=True)]
        with self._billed_to(self._owners(None)) as seconds:
            entries: list[Any] = self._calls.recall(shelf, inputs)
            if missed := [at for at, entry in enumerate(entries) if entry is None]:
                own = self.subset(missed)
                try:
                    with own.billed() as bill:
                        values = compute(own)
                except QuestionsFailed as error:
                    raise QuestionsFailed({missed[at]: why for at, why in error.reasons.items()}) from error
                self._bills[-1].asked += bill.total().asked
                for at, value, cost in zip(missed, values, bill.total().seconds.tolist(), strict=True):
                    entries[at] = value, cost
                self._calls.keep(shelf, [inputs[at] for at in missed], [entries[at] for at in missed])
            seconds += [cost for _, cost in entries]
        return [value for value, _ in entries]

    @contextmanager
    def billed(self) -> Iterator[Bill]:
        self._bill_own_time()
        self._bills.append(Bill(np.zeros(len(self))))
        try:
            yield self._bills[-1]
        finally:
            self._bill_own_time()
            self._bills.pop()

    def ask(self, model: ModelSpec | None, method: str, inputs: Sequence[Any], owners: Owners = None) -> list[Any]:
        if model is None or not len(inputs):
            return []
        owners = self._owners(owners)
        with self._billed_to(owners) as seconds:
            answers = self._calls.ask(model, method, inputs)
            seconds += answers.seconds
        if method != "fit":  # counts tokens, and runs no network
            self._bills[-1].asked[model.label] += len(inputs)
            self.computed[model.label] += answers.computed
        outputs = zip(owners, answers.outputs, strict=True)
        if reasons := {owner: output.reason for owner, output in outputs if isinstance(output, Failure)}:
            raise QuestionsFailed(reasons)
        return answers.outputs

    def encode(self, settings: Settings, texts: Sequence[str], owners: Owners = None) -> np.ndarray:
        return unpack_vectors(self.ask(settings.encoder, "encode_queries", texts, owners))

    def search(
        self, settings: Settings, queries: np.ndarray, k: int, owners: Owners = None, views: Sequence[View] = ()
    ) -> Hits:
        """The top k of the configuration's vectors, among what each query's question may see."""
        owners, k = self._owners(owners), min(k, self.index.size)
        views = views or [self.views[owner] for owner in owners]
        part, approximate = searched_part(settings), approximate_part(settings)
        how = approximate and (approximate.name, self.index.folder.starts, settings.search.model_dump())
        shelf = f"search-{self.index.folder.corpus[:16]}/{part.name}"
        queries = np.asarray(queries, np.float32)
        inputs = [(query.tobytes(), k, view, how) for query, view in zip(queries, views, strict=True)]
        with self._billed_to(owners) as seconds:
            entries: list[Any] = self._calls.recall(shelf, inputs)
            if missed := [at for at, entry in enumerate(entries) if entry is None]:
                start = self._clock()
                found = self.index.search(
                    part, queries[missed], k, [views[at] for at in missed], approximate, settings.search
                )
                each = (self._clock() - start) / len(missed)
                for at, rows, scores in zip(missed, *found, strict=True):
                    entries[at] = (rows.tobytes(), scores.tobytes()), each
                self._calls.keep(shelf, [inputs[at] for at in missed], [entries[at] for at in missed])
            seconds += [cost for _, cost in entries]
        rows, scores = (b"".join(value[at] for value, _ in entries) for at in (0, 1))
        return Hits(np.frombuffer(rows, np.int64).reshape(-1, k), np.frombuffer(scores, np.float32).reshape(-1, k))

    def match(
        self, field: str, queries: Sequence[Mapping[int, float]], k: int, bm25: Bm25, owners: Owners = None
    ) -> Hits:
        views = [self.views[owner] for owner in self._owners(owners)]
        return self.index.match(field, queries, min(k, self.index.size), views, bm25)

    def passages(self, rows: Sequence[int] | np.ndarray) -> list[Passage]:
        rows = np.asarray(rows).tolist()
        if missing := sorted(set(rows).difference(self._passages)):
            batch, _ = self.index.take(PASSAGES, ["id", "title", "text"], np.array(missing))
            self._passages.update(zip(missing, map(Passage, *batch.to_pydict().values()), strict=True))
        return [self._passages[row] for row in rows]

    def _owners(self, owners: Owners) -> list[int]:
        return list(range(len(self))) if owners is None else np.asarray(owners).tolist()

    def _clock(self) -> float:
        return time.thread_time() + self.index.seconds_elsewhere

    def _bill_own_time(self) -> None:
        now = self._clock()
        self._bills[-1].seconds += (now - self._mark) / max(len(self), 1)
        self._mark = now

    @contextmanager
    def _billed_to(self, owners: list[int]) -> Iterator[list[float]]:
        """Stops the clock, and bills the seconds that are put in the list instead."""
        self._bill_own_time()
        seconds: list[float] = []
        yield seconds
        np.add.at(self._bills[-1].seconds, owners, seconds)
        self._mark = self._clock()
