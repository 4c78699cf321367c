"""A block of questions: the one gateway through which steps reach the models and the corpus. It holds no labels."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from sigmavortex.chat.messages import Completion, FitRequest, Fitted, Messages, ReadRequest, estimated_tokens
from sigmavortex.chat.replies import Reply
from sigmavortex.chat.tool_calls import with_tools_as_text
from sigmavortex.errors import InputError, QuestionsFailed
from sigmavortex.index.brought import IndexWithBrought
from sigmavortex.index.parts import Part, SearchSpace
from sigmavortex.index.ranking import Hits, View
from sigmavortex.model_io import Failure, Hit, Parse, SearchCall, Served, unpack_vectors
from sigmavortex.models.prompt_fitting import fit_passages
from sigmavortex.records import Output, Passage
from sigmavortex.runtime import ledger
from sigmavortex.runtime.calibrations import Calibrations
from sigmavortex.runtime.keys import equal_pairs, flattened, owned
from sigmavortex.runtime.memo import Memo
from sigmavortex.settings.models import EncoderSpec, ModelSpec, ParserSpec, ReaderSpec
from sigmavortex.settings.stages import Bm25
from sigmavortex.source_code import source_key

Value = TypeVar("Value")
# The number of the question that each input belongs to. None: there is one input for each question.
Owners = Sequence[int] | np.ndarray | None
# The outputs of systems that were run elsewhere, by the system's digest and the question's id.
Given = Mapping[str, Mapping[str, Output]]
# For each prompt, the corpus rows that it holds.
Rows = Sequence[Sequence[int]] | None


class Calls(Protocol):
    """The models behind their queues, and the shelves of the cache."""

    def ask(self, model: ModelSpec, method: str, inputs: Sequence[Any], cached: bool = True) -> list[Served]: ...

    def recall(self, shelf: str, inputs: Sequence[Any]) -> list[Served | None]: ...

    def keep(self, shelf: str, inputs: Sequence[Any], outputs: Sequence[Served]) -> None: ...


class Asked(NamedTuple):
    """A question without its labels."""

    id: str
    text: str
    view: View = View()


class Block:
    def __init__(
        self, asked: Sequence[Asked], index: IndexWithBrought, calls: Calls, calibrations: Calibrations, outputs: Given
    ) -> None:
        self.index, self.calibrations, self.outputs, self._calls = index, calibrations, outputs, calls
        # By model key, the inputs that neither sharing nor the cache saved.
        self.computed: Counter[str] = Counter()
        # The passages that have been fetched by their rows, and those rows by the passages' ids.
        self._passages: dict[int, Passage] = {}
        self._rows: dict[str, int] = {}
        self._hold(asked)

    def _hold(self, asked: Sequence[Asked]) -> None:
        self.ids, self.texts = [question.id for question in asked], [question.text for question in asked]
        # Private, since the rows that are hidden from a question may be its gold.
        self._views = [question.view for question in asked]
        self.memo = Memo(len(asked))

    def __len__(self) -> int:
        return len(self.texts)

    def subset(self, numbers: Sequence[int], texts: Sequence[str] | None = None) -> "Block":
        """These questions, or other texts that may see what these questions may see."""
        block = copy(self)
        is_same, texts = texts is None, [self.texts[number] for number in numbers] if texts is None else texts
        block._hold([Asked(self.ids[at], text, self._views[at]) for at, text in zip(numbers, texts, strict=True)])
        if is_same:
            block.memo.inherit(self.memo, numbers)
        return block

    def without_failures(self, work: Callable[["Block"], Value]) -> Iterator[tuple[list[int], Value | list[str]]]:
        """The numbers of the questions that failed, with the reasons, and then those of the rest, with their result."""
        numbers, block = list(range(len(self))), self
        while numbers:
            try:
                result = work(block)
            except QuestionsFailed as error:
                failed = sorted(error.reasons)
                yield [numbers[place] for place in failed], [error.reasons[place] for place in failed]
                numbers = [number for place, number in enumerate(numbers) if place not in error.reasons]
                block = self.subset(numbers)
            else:
                yield numbers, result
                return

    # Models

    def ask(self, model: ModelSpec, method: str, inputs: Sequence[Any], owners: Owners = None) -> list[Any]:
        """Any method of any model. Raises `QuestionsFailed` for the owners of inputs that it could not serve."""
        return self._required(self.try_asking(model, method, inputs, owners), owners)

    def try_asking(self, model: ModelSpec, method: str, inputs: Sequence[Any], owners: Owners = None) -> list[Any]:
        """The same with a `Failure` for each such input. It is for measurements, which never fail a question."""
        served = self._charged(model, method, inputs, owners)
        if served:
            self._bill.count(model.key, self._owners(owners))
            self.computed[model.key] += sum(output.is_new for output in served)
        return [output.output for output in served]

    def encode(self, encoder: EncoderSpec, texts: Sequence[str], owners: Owners = None) -> np.ndarray:
        """[texts, dimensions], each text taken as a query. Some encoders' vectors are not of unit length."""
        return unpack_vectors(self.ask(encoder, "encode_queries", texts, owners))

    def encode_passages(self, encoder: EncoderSpec, texts: Sequence[str], owners: Owners = None) -> np.ndarray:
        return unpack_vectors(self.ask(encoder, "encode_passages", texts, owners))

    def parse(self, parser: ParserSpec, texts: Sequence[str], owners: Owners = None) -> list[Parse]:
        return [Parse(*parse) for parse in self.ask(parser, "parse", texts, owners)]

    def fit(self, reader: ReaderSpec, requests: Sequence[FitRequest], owners: Owners = None) -> list[Fitted]:
        """It runs no network, so it is not counted as a call."""
        if reader.is_loaded_here:
            outputs = [served.output for served in self._charged(reader, "fit", requests, owners)]
        else:
            outputs = [fit_passages(request, estimated_tokens) for request in requests]
        return [Fitted(*fitted) for fitted in self._required(outputs, owners)]

    def generate(
        self, reader: ReaderSpec, requests: Sequence[ReadRequest], owners: Owners = None, rows: Rows = None
    ) -> list[Reply]:
        """Each call is traced, with the corpus `rows` that its prompt holds."""
        return self._required(self.try_generating(reader, requests, owners, rows), owners)

    def try_generating(
        self, reader: ReaderSpec, requests: Sequence[ReadRequest], owners: Owners = None, rows: Rows = None
    ) -> list[Reply | Failure]:
        replies = self.try_asking(reader, "read", [_as_sent(reader, request) for request in requests], owners)
        for place, (owner, request) in enumerate(zip(self._owners(owners), requests, strict=True)):
            if not isinstance(output := replies[place], Failure):
                replies[place] = reply = Reply.of(Completion(*output), request.stop, request.tools)
                self.trace(owner, ledger.Trace("read", "", rows[place] if rows else (), reply, request, reader))
        return replies

    def trace(self, owner: int, trace: ledger.Trace) -> None:
        self._bill.traces.append((owner, trace))

    # The corpus

    def search(self, space: SearchSpace, queries: np.ndarray, k: int, owners: Owners = None) -> Hits:
        """The top k by inner product for [queries, dimensions], among what each query's question may see."""
        owners, k, queries = self._owners(owners), min(k, self.index.size), np.asarray(queries, np.float32)
        views, approximate = [self._views[owner] for owner in owners], space.approximate
        how = approximate and (approximate.name, self.index.folder.starts, space.how.model_dump())

        def search(missed: list[int]) -> list[Served]:
            hits, seconds = self.index.search(space, queries[missed], k, [views[place] for place in missed])
            return [
                Served((rows.tobytes(), scores.tobytes()), seconds / len(missed))
                for rows, scores in zip(*hits, strict=True)
            ]

        inputs = [(query.tobytes(), k, view, how, _search_code()) for query, view in zip(queries, views, strict=True)]
        shelf = f"search-{self.index.folder.corpus[:16]}/{space.vectors.name}"
        rows, scores = map(b"".join, zip(*self._cached(shelf, inputs, owners, search), strict=True))
        return Hits(np.frombuffer(rows, np.int64).reshape(-1, k), np.frombuffer(scores, np.float32).reshape(-1, k))

    def match(
        self, field: str, queries: Sequence[Mapping[int, float]], k: int, bm25: Bm25, owners: Owners = None
    ) -> Hits:
        """The top k by BM25 over a field's keys, among what each query's question may see."""
        views = [self._views[owner] for owner in self._owners(owners)]
        return self.index.match(field, queries, min(k, self.index.size), views, bm25)

    def search_with(
        self, retriever: ModelSpec, texts: Sequence[str], k: int, context_size: int = 0
    ) -> list[dict[int, Hit]]:
        """The top k of a user's retriever or a server for each question's text, by corpus row, best first."""
        corpus = "" if retriever.served else self.index.folder.corpus
        calls = [
            SearchCall(text, k + len(view.hidden), context_size, corpus)
            for text, view in zip(texts, self._views, strict=True)
        ]
        rankings = [[Hit(*hit) for hit in hits] for hits in self.ask(retriever, "search", calls)]
        hits = [hit for ranking in rankings for hit in ranking]
        rows = iter(self.index.bring(hits) if retriever.served else self._rows_named(retriever, hits))
        found: list[dict[int, Hit]] = []
        for ranking, view in zip(rankings, self._views, strict=True):
            by_row: dict[int, Hit] = {}
            for hit in ranking:
                by_row.setdefault(next(rows), hit)
            found.append({row: by_row[row] for row in view.visible(np.array(list(by_row), int))[:k].tolist()})
        return found

    def _rows_named(self, retriever: ModelSpec, hits: Sequence[Hit]) -> list[int]:
        row_of = self.locate(ids := [str(hit.passage_id) for hit in hits])
        if unknown := next((key for key in ids if key not in row_of), None):
            raise InputError(f"The {retriever.label} gave the passage_id {unknown!r}, which this corpus lacks.")
        return [row_of[key] for key in ids]

    def frequencies(self, field: str, keys: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """How many passages hold each key, less those that are hidden from its owner, which so leave no trace."""
        frequencies = self.index.frequencies(field, keys)
        hidden = [sorted(set(view.hidden)) for view in self._views]
        if any(hidden):
            table, places = self.index.take(Part("field", field=field), ["keys"], np.concatenate(hidden).astype(int))
            numbers, held = flattened(table.take(places), ["keys"])
            holders = np.repeat(np.arange(len(self)), list(map(len, hidden)))[numbers]
            frequencies -= np.bincount(equal_pairs(owned(held, holders), owned(keys, owners))[1], minlength=len(keys))
        return frequencies

    def visible(self, owner: int, rows: np.ndarray) -> np.ndarray:
        return self._views[owner].visible(rows)

    def passages(self, rows: Sequence[int] | np.ndarray) -> list[Passage]:
        rows = np.asarray(rows).tolist()
        if missing := sorted(set(rows).difference(self._passages)):
            self._passages.update(zip(missing, self.index.passages(np.array(missing)), strict=True))
            self._rows.update((self._passages[row].id, row) for row in missing)
        return [self._passages[row] for row in rows]

    def locate(self, ids: Sequence[str]) -> dict[str, int]:
        """The row of each id that the corpus holds."""
        if missing := [key for key in ids if key not in self._rows]:
            self._rows.update(self.index.locate(missing))
        return {key: self._rows[key] for key in ids if key in self._rows}

    def remembered(self, name: str, how: Any, compute: Callable[["Block"], Sequence[Any]]) -> list[Any]:
        """A plain value for each question, cached by the corpus, the question's text, what it may see, and `how`."""
        outer_bill = self._bill

        def compute_missed(missed: list[int]) -> list[Served]:
            try:
                with ledger.billed(len(missed)) as bill:
                    values = compute(self.subset(missed))
            except QuestionsFailed as error:
                raise QuestionsFailed({missed[place]: why for place, why in error.reasons.items()}) from error
            finally:
                for model_key, inputs in bill.total().asked.items():
                    outer_bill.count(model_key, missed, inputs)
            return list(map(Served, values, bill.total().seconds.tolist()))

        inputs = [(text, view, how, _search_code()) for text, view in zip(self.texts, self._views, strict=True)]
        return self._cached(f"{name}-{self.index.folder.corpus[:16]}", inputs, self._owners(None), compute_missed)

    def _cached(
        self, shelf: str, inputs: list[Any], owners: list[int], compute: Callable[[list[int]], list[Served]]
    ) -> list[Any]:
        """Each input is billed what it first cost, whether the shelf holds it or `compute` is given its place."""
        with ledger.billed(len(self)):  # this bill is thrown away: the cache's own time is no part of a latency
            entries: list[Any] = self._calls.recall(shelf, inputs)
            if missed := [place for place, entry in enumerate(entries) if entry is None]:
                computed = compute(missed)
                self._calls.keep(shelf, [inputs[place] for place in missed], computed)
                for place, entry in zip(missed, computed, strict=True):
                    entries[place] = entry
        self._bill.charge(owners, [entry.seconds for entry in entries])
        return [entry.output for entry in entries]

    def _charged(self, model: ModelSpec, method: str, inputs: Sequence[Any], owners: Owners) -> list[Served]:
        if not len(inputs):
            return []
        served = self._calls.ask(model, method, inputs)
        self._bill.charge(self._owners(owners), [output.seconds for output in served])
        return served

    def _required(self, outputs: list[Any], owners: Owners) -> list[Any]:
        owned = zip(self._owners(owners), outputs, strict=True)
        if reasons := {owner: output.reason for owner, output in owned if isinstance(output, Failure)}:
            raise QuestionsFailed(reasons)
        return outputs

    def _owners(self, owners: Owners) -> list[int]:
        return list(range(len(self))) if owners is None else np.asarray(owners, int).tolist()

    @property
    def _bill(self) -> ledger.Bill:
        return ledger.current_bill(len(self))


def _search_code() -> str:
    return source_key("sigmavortex.index.sharded")


def _as_sent(reader: ReaderSpec, request: ReadRequest) -> ReadRequest:
    """This is what the reply is cached under, so it holds the very words in which tools are described."""
    if reader.takes_tools_as_text:
        request = request._replace(messages=with_tools_as_text(request.messages, request.tools), tools=())
    # A server would stop within the reasoning. The reply is cut at its stop strings in any case.
    return request._replace(stop=()) if reader.served and reader.reasoning_tokens else request


def read_request(
    reader: ReaderSpec, messages: Messages, most: int | None = None, stop: Sequence[str] = ()
) -> ReadRequest:
    """With the reader's own settings. `most` is another budget of new tokens."""
    return ReadRequest(
        messages=messages,
        max_new_tokens=(most or reader.max_new_tokens) + (reader.reasoning_tokens or 0),
        budget=reader.max_input_tokens if reader.is_loaded_here else None,
        stop=tuple(dict.fromkeys([*reader.stop, *stop])),
        temperature=reader.temperature,
        top_p=reader.top_p,
        seed=reader.seed,
        extra_body=reader.extra_body,
    )
