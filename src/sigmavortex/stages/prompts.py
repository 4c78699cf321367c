"""Putting a question and its passages into the reader's messages, within its budget."""

from collections.abc import Sequence

from sigmavortex.chat.messages import SLOT, FitRequest, Messages, from_user
from sigmavortex.records import Passage
from sigmavortex.runtime.block import Block, Owners
from sigmavortex.settings.models import ReaderSpec
from sigmavortex.settings.prompt import Prompt, fill

# A template may go on after a passage's text, and then joins the cut text into other tokens. This leaves room for it.
_SPARE_CHARACTERS = 16


def with_system(prompt: Prompt, question: str, user: str, has_context: bool) -> Messages:
    """A system message that holds the passages is left out where there are none."""
    if not prompt.system or ("{context}" in prompt.system and not has_context):
        return [from_user(user)]
    return [{"role": "system", "content": fill(prompt.system, question=question, context=SLOT)}, from_user(user)]


def question_messages(prompt: Prompt, question: str, has_context: bool) -> Messages:
    """The system's own way of asking, with `SLOT` in the place of the passages."""
    user = fill(prompt.with_context if has_context else prompt.closed_book, question=question, context=SLOT)
    return with_system(prompt, question, user, has_context)


def rendered(prompt: Prompt, passages: Sequence[Passage]) -> list[str]:
    if prompt.passage is None:
        return [passage.content for passage in passages]
    numbered = enumerate(passages, 1)
    return [fill(prompt.passage, number=number, title=passage.title, text=passage.text) for number, passage in numbered]


def context_text(prompt: Prompt, passages: Sequence[Passage]) -> str:
    return prompt.separator.join(rendered(prompt, passages))


def within_budget(
    block: Block,
    reader: ReaderSpec,
    prompt: Prompt,
    frames: Sequence[Messages],
    contexts: Sequence[Sequence[Passage]],
    owners: Owners,
) -> list[dict[int, Passage]]:
    """For each ranked context, the passages that fit its frame, by their places. Only a lone one is ever cut."""
    requests = [
        FitRequest(frame, rendered(prompt, context), reader.max_input_tokens, prompt.separator, reader.extra_body)
        for frame, context in zip(frames, contexts, strict=True)
    ]
    fitting = []
    for request, context, (kept, characters) in zip(
        requests, contexts, block.fit(reader, requests, owners), strict=True
    ):
        if characters is None:
            fitting.append({place: context[place] for place in kept})
        else:
            spare = 0 if prompt.passage is None else _SPARE_CHARACTERS
            fitting.append({0: _shortened(context[0], len(request.passages[0]) - characters + spare)})
    return fitting


def _shortened(passage: Passage, by: int) -> Passage:
    """The text goes first, and then the end of the title."""
    left = len(passage.text) - by
    return passage._replace(title=passage.title[: max(len(passage.title) + left, 0)], text=passage.text[: max(left, 0)])
