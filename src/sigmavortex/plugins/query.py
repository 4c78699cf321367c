"""What a plug-in is given: one question, with the corpus and the models behind the cache."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
import pandas as pd

from sigmavortex.chat.messages import SLOT, Messages, filled, from_user, with_content
from sigmavortex.chat.replies import Reply
from sigmavortex.errors import InputError
from sigmavortex.index.ranking import Hits
from sigmavortex.model_io import unit_length
from sigmavortex.plugins.frames import frame_of, passages_in
from sigmavortex.records import Passage
from sigmavortex.settings.models import ReaderSpec
from sigmavortex.settings.prompt import Prompt
from sigmavortex.stages import citations, ledger, prompts, reading, retrieval
from sigmavortex.stages.block import Block, read_request
from sigmavortex.stages.step import StepSettings
from sigmavortex.waiting import concurrently

Item = TypeVar("Item")
Result = TypeVar("Result")
# Passages, best first: a data frame with `text` and perhaps `title`, or plain texts.
Context: TypeAlias = pd.DataFrame | Sequence[str] | None
# The system's own retrieval for a question's number, a text and a k.
SystemSearch = Callable[[int, str, int | None], pd.DataFrame]

# What a `Query` reads.
READS = ("bm25", *retrieval.DENSE_READS, *reading.READS)
_ROLES = ("system", "user", "assistant")


class Answer(NamedTuple):
    """What a method returns. With no `text` the question is abstained."""

    text: str | None
    # The passages that it rests on, best first.
    context: pd.DataFrame | None = None
    # The reader's reply that the text came from. By default it is the last one that holds the text.
    reply: Reply | None = None


class Reading(NamedTuple):
    """A call of the reader, with the passages that it was offered and those that fitted, both by corpus row."""

    reply: Reply
    offered: Mapping[int, Passage]
    fitted: Mapping[int, Passage]


class Query:
    """It has no labels. Passages come as data frames with `passage_id`, `title` and `text`, indexed by corpus row."""

    def __init__(self, block: Block, number: int, settings: StepSettings, search: SystemSearch | None = None) -> None:
        self._block, self._number, self._settings, self._search = block, number, settings, search
        self.id: str = block.ids[number]
        self.text: str = block.texts[number]
        # Its calls of the reader so far.
        self.readings: list[Reading] = []

    # The corpus

    def search(self, text: str | None = None, k: int | None = None) -> pd.DataFrame:
        """The context that the system's own stages choose for the text, or for the question. `k` caps its size."""
        if self._search is None:
            raise InputError("Only a method can use `search`, which runs the stages. Use `dense` or `bm25`.")
        text = self._text(text)
        return self._traced(text, self._search(self._number, text, k and _count(k)))

    def dense(self, text: str | None = None, k: int = 20, vector: np.ndarray | None = None) -> pd.DataFrame:
        """The top k, with `score`, of the system's vector search for the text, the question or a given vector."""
        block, settings, text = self._block, self._with_vectors(), self._text(text)
        vectors = block.encode(settings.encoder, [text], [self._number]) if vector is None else np.asarray(vector)[None]
        return self._traced(text, self._frame(retrieval.dense(block, settings, vectors, _count(k), [self._number])))

    def bm25(self, text: str | None = None, k: int = 20) -> pd.DataFrame:
        """The same by BM25."""
        text = self._text(text)
        hits = retrieval.by_bm25(self._block, [text], _count(k), self._settings.bm25, [self._number])
        return self._traced(text, self._frame(hits))

    def passages(self, rows: Sequence[int] | np.ndarray | None = None) -> pd.DataFrame:
        """These corpus rows, or every passage that the question may see."""
        wanted = self.visible(np.arange(self._block.index.size) if rows is None else rows)
        return frame_of(wanted, self._block.passages(wanted))

    def visible(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        """Those of the corpus rows that the question may see."""
        wanted, size = np.asarray(rows, np.int64), self._block.index.size
        if ((wanted < 0) | (wanted >= size)).any():
            raise InputError(f"The corpus has the rows 0 to {size - 1}, and another was asked for.")
        return self._block.visible(self._number, wanted)

    # The models

    def encode(self, texts: Sequence[str], as_passages: bool = False) -> np.ndarray:
        """The encoder's unit vector for each text, taken as a query unless `as_passages`."""
        encoder, texts = self._with_vectors().encoder, [texts] if isinstance(texts, str) else list(texts)
        vectors = (self._block.encode_passages if as_passages else self._block.encode)(
            encoder, texts, [self._number] * len(texts)
        )
        return vectors if encoder.gives_unit_vectors else unit_length(vectors)

    def generate(
        self,
        prompt: str | Sequence[Mapping[str, str]],
        context: Context = None,
        max_new_tokens: int | None = None,
        stop: str | Sequence[str] = (),
        system: bool = True,
        model: Literal["reader", "grader"] = "reader",
    ) -> Reply:
        """The reader's reply to a text, which gets the job's system message unless `system` is false, or to messages.

        The passages that fit the budget stand in place of `{context}`, or else before the last message's text.
        """
        settings = self._settings.prompt
        if not isinstance(prompt, str):
            messages = _checked_messages(prompt)
        elif system and model == "reader":
            has_place = context is not None and "{context}" not in prompt
            messages = prompts.with_system(settings, self.text, prompt, has_place)
        else:
            messages = [from_user(prompt)]
        if context is not None:
            messages = _with_slot(messages, settings.separator if len(context) else "")
        stops = [stop] if isinstance(stop, str) else stop
        return self._read(
            self._model(model), settings, messages, context, max_new_tokens and _count(max_new_tokens), stops
        )

    def answer(self, context: pd.DataFrame | None = None) -> Answer:
        """The question's answer from these passages, or from none, asked as the system's own prompt asks it."""
        if (reader := self._settings.reader) is None:
            return Answer(None, context)
        prompt = citations.asking_to_cite(self._settings.prompt, self._settings.citations)
        messages = prompts.question_messages(prompt, self.text, context is not None and len(context) > 0)
        reply = self._read(reader, prompt, messages, context, None, ())
        return Answer(reply.text, context, reply)

    def read(self, prompt: str, max_new_tokens: int = 20) -> str:
        """The text of the reader's reply to a prompt alone."""
        return self.generate(prompt, max_new_tokens=max_new_tokens, system=False).text

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """`function` of each item. Their searches and model calls are under way together, and are traced in order."""
        block = self._block

        def billed(item: Item) -> tuple[Result, ledger.Bill]:
            with ledger.billed(len(block)) as bill:
                return function(item), bill

        done, outer = concurrently(partial(billed, item) for item in items), ledger.current_bill(len(block))
        for _, bill in done:
            outer.shares, bill.shares = outer.shares | bill.shares, {}
            outer.absorb(bill.total(), range(len(block)))
        return [result for result, _ in done]

    def _read(
        self,
        reader: ReaderSpec,
        prompt: Prompt,
        frame: Messages,
        context: Context,
        most: int | None,
        stop: Sequence[str],
    ) -> Reply:
        rows, offered = passages_in(context)
        owners, fitting = [self._number], {}
        if offered:
            [fitting] = prompts.within_budget(self._block, reader, prompt, [frame], [offered], owners)
        messages = filled(frame, prompts.context_text(prompt, list(fitting.values())))
        fitted = {rows[place]: passage for place, passage in fitting.items() if rows}
        [reply] = self._block.generate(reader, [read_request(reader, messages, most, stop)], owners, [list(fitted)])
        self.readings.append(Reading(reply, dict(zip(rows, offered, strict=False)), fitted))
        return reply

    def _model(self, role: str) -> ReaderSpec:
        if role not in ("reader", "grader"):
            raise InputError(f"`model` is 'reader' or 'grader', not {role!r}.")
        if (model := getattr(self._settings, role)) is None:
            raise InputError(f"This needs a {role}, and the job has none.")
        return model

    def _with_vectors(self) -> StepSettings:
        if not self._settings.encodes:
            raise InputError("This system has no vectors. Start from one that has, such as `base: naive`.")
        return self._settings

    def _text(self, text: str | None) -> str:
        if not isinstance(text, str | None):
            raise InputError(f"A search takes a text, not {type(text).__name__}. A reply's is `reply.text`.")
        return self.text if text is None else text

    def _frame(self, hits: Hits) -> pd.DataFrame:
        rows = hits.rows[0, hits.rows[0] >= 0]
        return frame_of(rows, self._block.passages(rows), {"score": hits.scores[0, : len(rows)].astype(float)})

    def _traced(self, text: str, passages: pd.DataFrame) -> pd.DataFrame:
        self._block.trace(self._number, ledger.Trace("search", text, passages.index.tolist()))
        return passages


def _count(value: int) -> int:
    if not isinstance(value, int | np.integer) or value < 1:
        raise InputError(f"`k` and `max_new_tokens` are whole numbers from 1, not {value!r}.")
    return int(value)


def _checked_messages(messages: Sequence[Mapping[str, str]]) -> Messages:
    def is_message(message: object) -> bool:
        return (
            isinstance(message, Mapping) and message.get("role") in _ROLES and isinstance(message.get("content"), str)
        )

    if not (isinstance(messages, Sequence) and messages and all(map(is_message, messages))):
        raise InputError('A prompt is a text, or a list of messages such as {"role": "user", "content": "..."}.')
    return [{"role": cast(Any, message["role"]), "content": message["content"]} for message in messages]


def _with_slot(messages: Messages, separator: str) -> Messages:
    """With `SLOT` in the place of the passages."""
    texts = [message["content"] for message in messages]
    if any(SLOT in text for text in texts):
        return messages
    if (place := next((at for at, text in enumerate(texts) if "{context}" in text), None)) is None:
        texts[-1] = SLOT + separator + texts[-1]
    else:
        texts[place] = texts[place].replace("{context}", SLOT, 1)
    return list(map(with_content, messages, texts))
