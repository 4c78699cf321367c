"""What a plug-in is given: one question, with the corpus and the models behind the cache."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from sigmavortex.chat.messages import FitRequest, Message, Messages, ReadRequest, filled, from_user
from sigmavortex.chat.replies import Reply
from sigmavortex.concurrency.waiting import concurrently
from sigmavortex.credentials import without_secrets
from sigmavortex.errors import InputError, QuestionsFailed
from sigmavortex.hashing import fingerprint
from sigmavortex.index.ranking import Hits
from sigmavortex.model_io import unit_length
from sigmavortex.plugins import arguments, frames
from sigmavortex.plugins.threads import UserThread
from sigmavortex.plugins.tools import Tool
from sigmavortex.records import Passage
from sigmavortex.runtime import ledger
from sigmavortex.runtime.block import Block, read_request
from sigmavortex.runtime.step import StepSettings
from sigmavortex.settings.models import ReaderSpec
from sigmavortex.settings.plugins import Plugin
from sigmavortex.settings.prompt import Prompt
from sigmavortex.stages import citations, prompts, reading, retrieval

Item = TypeVar("Item")
Result = TypeVar("Result")
# Passages, best first: a data frame with `text` and perhaps `title`, or plain texts.
Context: TypeAlias = pd.DataFrame | Sequence[str] | None
# The system's own retrieval for a text and a k.
Search = Callable[[str, int | None], pd.DataFrame]

# What a `Query` reads.
READS = (
    "bm25",
    "grader",
    "max_calls",
    "has_encoder",
    "searcher",
    "search_server",
    "own_retriever",
    *retrieval.DENSE_READS,
    *reading.READS,
)
# For each plug-in, the corpora whose passages it has listed in this process.
_listed: dict[Hashable, set[str]] = defaultdict(set)


class Answer(NamedTuple):
    """What a method returns. With no `text` the question is abstained."""

    text: str | None
    # The passages that it rests on, best first.
    context: pd.DataFrame | None = None
    # The reader's reply that the text came from. By default it is the last one that holds the text.
    reply: Reply | None = None
    # Numbers of the method's own, which become columns of `queries`.
    metrics: Mapping[str, float | None] = {}
    # The whole dialogue, for the traces and for fine-tuning.
    messages: Sequence[Mapping[str, Any]] = ()


class Reading(NamedTuple):
    """A call of the reader, with the passages that it was offered and those that fitted, both by corpus row."""

    reply: Reply
    offered: Mapping[int, Passage]
    fitted: Mapping[int, Passage]
    tools: Sequence[Tool] = ()


@dataclass
class _Branch:
    """What the function has done, or one item of a `map`. Each has its own, so no result depends on their timing."""

    found: list[pd.DataFrame] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    # How often each request has been sampled.
    draws: Counter[str] = field(default_factory=Counter)
    children: int = 0
    rng: np.random.Generator | None = None


class Query:
    """It has no labels. Passages come as data frames with `passage_id`, `title` and `text`, indexed by corpus row."""

    def __init__(
        self, block: Block, settings: StepSettings, plugin: Plugin, thread: UserThread, search: Search | None = None
    ) -> None:
        """The block holds only this question."""
        self._block, self._settings, self._plugin, self._thread, self._search = block, settings, plugin, thread, search
        self._branches: dict[tuple[int, ...], _Branch] = defaultdict(_Branch)
        self._calls = count(1)
        self.id: str = block.ids[0]
        self.text: str = block.texts[0]
        # A hash of the corpus, under which a plug-in can keep what it has made of it.
        self.corpus: str = block.index.folder.corpus

    @property
    def _branch(self) -> _Branch:
        return self._branches[self._thread.current().branch]

    def _call(self, work: Callable[..., Result], *given: Any) -> Result:
        return self._thread.current().call(partial(work, *given))

    @property
    def rng(self) -> np.random.Generator:
        """Random numbers that depend only on the question and on `reader.seed`."""
        if (branch := self._branch).rng is None:
            seed = self._settings.reader and self._settings.reader.seed
            branch.rng = np.random.default_rng(int(fingerprint(self.id, seed, self._thread.current().branch), 16))
        return branch.rng

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """`function` of each item. Their searches and model calls are under way together, and are traced in order."""
        parent, branch, items = self._thread.current(), self._branch, list(items)
        first, branch.children = branch.children, branch.children + len(items)
        children = [UserThread(parent.kind, parent.most, parent, first + place) for place in range(len(items))]

        def run(child: UserThread, item: Item) -> Result:
            if isinstance(result := child.run(partial(function, item)), Answer):
                child.bill.traces.append((0, answer_trace(result)))
            return result

        def run_all() -> list[Result]:
            try:
                return concurrently(map(partial(partial, run), children, items))
            finally:
                for child in children:
                    self._take_in(child, parent, branch)

        return parent.call(run_all, runs_users_code=True)

    def _take_in(self, child: UserThread, parent: UserThread, branch: _Branch) -> None:
        bill, done = child.bill, self._branches.pop(child.branch, _Branch())
        bill.traces = [(0, trace if trace.branch else trace._replace(branch=child.branch)) for _, trace in bill.traces]
        parent.bill.shares, bill.shares = parent.bill.shares | bill.shares, {}
        parent.bill.absorb(bill.total(), [0])
        branch.found += done.found
        branch.readings += done.readings

    # The corpus

    def search(self, text: str | None = None, k: int | None = None) -> pd.DataFrame:
        """The context that the system's own stages choose for the text, or for the question. `k` caps its size."""
        if self._search is None:
            raise InputError("Only a method can use `search`, which runs the stages. Use `dense` or `bm25`.")
        return self._searched(text, partial(self._search, self._text(text), None if k is None else arguments.count(k)))

    def dense(self, text: str | None = None, k: int = 20, vector: np.ndarray | None = None) -> pd.DataFrame:
        """The top k, with `score`, of the system's vector search for the text, the question or a given vector.

        Where a retriever class or a server takes the place of that search, it is given the text.
        """
        block, settings, texts, k = self._block, self._settings, [self._text(text)], arguments.count(k)
        if role := settings.searcher:
            elsewhere = partial(block.search_with, getattr(settings, role), texts, k)
            return self._searched(text, lambda: self._frame(retrieval.as_hits(elsewhere())))
        self._with_vectors()

        def search() -> pd.DataFrame:
            vectors = block.encode(settings.encoder, texts) if vector is None else np.asarray(vector)[None]
            return self._frame(retrieval.dense(block, settings, vectors, k))

        return self._searched(text, search)

    def bm25(self, text: str | None = None, k: int = 20) -> pd.DataFrame:
        """The same by BM25."""
        self._check_corpus_is_here("bm25")
        search = partial(retrieval.by_bm25, self._block, [self._text(text)], arguments.count(k), self._settings.bm25)
        return self._searched(text, lambda: self._frame(search()))

    @property
    def found(self) -> pd.DataFrame:
        """What the searches so far have found, each passage once. Within `map`, those of the one item."""
        found = [frame for frame in self._branch.found if len(frame)]
        if len(found) < 2:
            return found[0].copy() if found else frames.frame_of([], [])
        return (whole := pd.concat(found))[~whole.index.duplicated()]

    def passages(self, rows: Sequence[int] | np.ndarray | None = None) -> pd.DataFrame:
        """These corpus rows, or every passage that the question may see."""
        if rows is None:
            self._check_corpus_is_here("passages")
        listed = _listed[self._plugin.code, self._plugin.path]
        if rows is None:
            listed.add(self.corpus)
        elif len(rows) and listed and self.corpus not in listed:
            raise InputError(
                "It listed the passages of one corpus and now asks for rows of another, so its index is of the wrong "
                "one. Keep an index for each `query.corpus`, or write the retriever as a class."
            )
        wanted = self.visible(np.arange(self._block.index.size) if rows is None else rows)
        # Without a call it keeps its turn, so an index that is made on first use is made once.
        fetch = partial(self._block.passages, wanted)
        return frames.frame_of(wanted, fetch() if self._block.index.shards.are_here else self._call(fetch))

    def visible(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        """Those of the corpus rows that the question may see."""
        wanted, size = np.asarray(rows, np.int64), self._block.index.size + len(self._block.index.brought)
        if ((wanted < 0) | (wanted >= size)).any():
            raise InputError(f"The corpus has the rows 0 to {size - 1}, and another was asked for.")
        return self._block.visible(0, wanted)

    # The models

    def encode(self, texts: Sequence[str], as_passages: bool = False) -> np.ndarray:
        """The encoder's unit vector for each text, taken as a query unless `as_passages`."""
        encoder, texts = self._with_vectors().encoder, [texts] if isinstance(texts, str) else list(texts)
        encode = self._block.encode_passages if as_passages else self._block.encode
        vectors = self._call(encode, encoder, texts, [0] * len(texts))
        return vectors if encoder.gives_unit_vectors else unit_length(vectors)

    @property
    def temperature(self) -> float:
        """The reader's own."""
        return self._model("reader").temperature

    @property
    def readings(self) -> list[Reading]:
        """The calls of the reader so far."""
        return self._branch.readings

    def generate(
        self,
        prompt: str | Sequence[Mapping[str, Any]],
        context: Context = None,
        max_new_tokens: int | None = None,
        stop: str | Sequence[str] = (),
        system: bool = True,
        model: Literal["reader", "grader"] = "reader",
        *,
        tools: Sequence[Callable[..., Any] | Mapping[str, Any]] = (),
        temperature: float | None = None,
        seed: int | None = None,
    ) -> Reply:
        """The reader's reply to a text, which gets the job's system message unless `system` is false, or to messages.

        The passages that fit the budget stand in place of `{context}`, or else before the last message's text. If the
        last message is the assistant's, the reply continues it. With a temperature and no `seed`, each repeat of a
        call is another sample.
        """
        settings, reader = self._settings.prompt, self._model(model)
        if not isinstance(prompt, str):
            messages = arguments.checked_messages(prompt)
        elif system and model == "reader":
            has_place = context is not None and "{context}" not in prompt
            messages = prompts.with_system(settings, self.text, prompt, has_place)
        else:
            messages = [from_user(prompt)]
        if context is not None:
            messages = arguments.with_slot(messages, settings.separator if len(context) else "")
        most = max_new_tokens and arguments.count(max_new_tokens)
        request = read_request(reader, messages, most, [stop] if isinstance(stop, str) else stop)
        if temperature is not None:
            if not temperature >= 0:
                raise InputError(f"A temperature is a number from 0, not {temperature!r}.")
            request = request._replace(temperature=float(temperature))
        return self._read(reader, settings, request, context, list(map(Tool.of, tools or ())), seed)

    def run_tools(self, reply: Reply) -> list[Message]:
        """Runs the reply's tool calls in their order, and gives the messages that answer them."""
        offered = next((read.tools for read in reversed(self.readings) if read.reply is reply), ())
        tools, messages = {tool.name: tool for tool in offered}, list[Message]()
        for call in reply.tool_calls:
            if call.name in tools:
                result = tools[call.name].result(call.arguments)
            else:
                result = f"Error: there is no tool {call.name!r}. The tools are: {', '.join(tools)}."
            messages.append({"role": "tool", "tool_call_id": call.id, "content": self._as_text(result)})
        return messages

    def answer(self, context: pd.DataFrame | None = None) -> Answer:
        """The question's answer from these passages, or from none, asked as the system's own prompt asks it."""
        if (reader := self._settings.reader) is None:
            return Answer(None, context)
        prompt = citations.asking_to_cite(self._settings.prompt, self._settings.citations)
        messages = prompts.question_messages(prompt, self.text, context is not None and len(context) > 0)
        reply = self._read(reader, prompt, read_request(reader, messages), context)
        return Answer(reply.text, context, reply)

    def read(self, prompt: str, max_new_tokens: int = 20) -> str:
        """The text of the reader's reply to a prompt alone."""
        return self.generate(prompt, max_new_tokens=max_new_tokens, system=False).text

    def clip(self, text: str, tokens: int) -> str:
        """The start of the text, of at most this many of the reader's tokens. A server's are estimated."""
        request = FitRequest([], [text], arguments.count(tokens))
        return text[: self._call(self._block.fit, self._model("reader"), [request])[0].characters]

    def _read(
        self,
        reader: ReaderSpec,
        prompt: Prompt,
        request: ReadRequest,
        context: Context,
        tools: Sequence[Tool] = (),
        seed: int | None = None,
    ) -> Reply:
        rows, offered = frames.passages_in(context)
        request = request._replace(tools=[tool.schema for tool in tools] or ())
        request = request._replace(seed=self._seed_of(request, offered) if seed is None else int(seed))

        def read() -> Reading:
            block, fitting = self._block, dict[int, Passage]()
            # The built-in methods, which bring no code, end by themselves.
            if self._plugin.code and (most := self._settings.max_calls) and next(self._calls) > most:
                raise QuestionsFailed({0: f"{self._plugin.name} called the reader over max_calls ({most}) times"})
            if offered:
                [fitting] = prompts.within_budget(block, reader, prompt, [request.messages], [offered], None)
            messages: Messages = filled(request.messages, prompts.context_text(prompt, list(fitting.values())))
            fitted = {rows[place]: passage for place, passage in fitting.items() if rows}
            [reply] = block.generate(reader, [request._replace(messages=messages)], None, [list(fitted)])
            return Reading(reply, dict(zip(rows, offered, strict=False)), fitted, tools)

        self.readings.append(done := self._call(read))
        return done.reply

    def _seed_of(self, request: ReadRequest, offered: list[Passage]) -> int | None:
        """A sample is known by its place in the function, and so is cached by itself and is the same on a rerun."""
        if not request.temperature:
            return request.seed
        draws, key, branch = self._branch.draws, fingerprint(request, offered), self._thread.current().branch
        draws[key] += 1
        if draws[key] == 1 and not branch:
            return request.seed
        return int(fingerprint(request.seed, branch, draws[key])[:8], 16) // 2

    def _as_text(self, result: Any) -> str:
        if isinstance(result, pd.DataFrame) and "text" in result:
            passages = frames.passages_in(result)[1]
            return prompts.context_text(self._settings.prompt, passages) or "Nothing was found."
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
        return without_secrets(text, self._plugin.parameters)  # a service's error may quote its key

    def _model(self, role: str) -> ReaderSpec:
        if role not in ("reader", "grader"):
            raise InputError(f"`model` is 'reader' or 'grader', not {role!r}.")
        if (model := getattr(self._settings, role)) is None:
            raise InputError(f"This needs a {role}, and the job has none.")
        return model

    def _check_corpus_is_here(self, name: str) -> None:
        if self._settings.searcher == "search_server":
            raise InputError(f"`{name}` needs the corpus, which is behind `retriever.url`. Use `search` or `dense`.")

    def _with_vectors(self) -> StepSettings:
        if not self._settings.has_encoder:
            raise InputError("This system has no vectors. Start from one that has, such as `base: naive`.")
        return self._settings

    def _text(self, text: str | None) -> str:
        if not isinstance(text, str | None):
            raise InputError(f"A search takes a text, not {type(text).__name__}. A reply's is `reply.text`.")
        return self.text if text is None else text

    def _frame(self, hits: Hits) -> pd.DataFrame:
        rows = hits.rows[0, hits.rows[0] >= 0]
        return frames.frame_of(rows, self._block.passages(rows), {"score": hits.scores[0, : len(rows)].astype(float)})

    def _searched(self, text: str | None, search: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        def traced() -> pd.DataFrame:
            passages = search()
            self._block.trace(0, ledger.Trace("search", self._text(text), passages.index.tolist()))
            return passages

        self._branch.found.append(found := self._call(traced))
        return found.copy(deep=False)


def answer_trace(answer: Answer) -> ledger.Trace:
    messages = arguments.checked_messages(answer.messages) if answer.messages else ()
    return ledger.Trace("answer", str(answer.text or ""), (), messages=messages)
