"""What the local readers' engines share: turning messages into tokens, and following a reply as it grows."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from sigmavortex.chat.messages import Completion, Messages, ReadRequest, ToolSchemas, as_plain_text, split_unfinished
from sigmavortex.chat.reasoning import THINK_START, split_reasoning, until_stop
from sigmavortex.chat.tool_calls import with_arguments_parsed, with_tools_as_text
from sigmavortex.errors import InputError


@dataclass(frozen=True)
class PromptFormat:
    tokenizer: Tokenizer
    is_seq2seq: bool
    end_tokens: list[int]
    chat_template: str | None
    # The special tokens that the template may name.
    template_variables: dict[str, Any]

    def text(self, messages: Messages, extra_body: Mapping[str, Any], tools: ToolSchemas = ()) -> str:
        """The whole prompt. It ends with the assistant's unfinished message, if there is one."""
        if not re.search(r"\btools\b", self.chat_template or ""):
            messages, tools = with_tools_as_text(messages, tools), ()
        if not self.chat_template:
            return as_plain_text(messages)
        from jinja2 import TemplateError
        from transformers.utils.chat_template_utils import render_jinja_template

        finished, unfinished = split_unfinished(messages)
        variables = self.template_variables | extra_body.get("chat_template_kwargs", {})
        try:
            texts, _ = render_jinja_template(
                [list(map(with_arguments_parsed, finished))],
                tools=list(tools) or None,
                chat_template=self.chat_template,
                add_generation_prompt=True,
                **variables,
            )
        except TemplateError as error:
            roles = ", ".join(message["role"] for message in messages)
            raise InputError(f"The reader's chat template refuses messages with the roles {roles}: {error}") from None
        opened = str(texts[0])
        if unfinished and unfinished.startswith(THINK_START) and opened.rstrip().endswith(THINK_START):
            opened = opened[: opened.rindex(THINK_START)]  # the message holds the mark that the template writes
        return opened + (unfinished or "")

    def token_ids(self, texts: Sequence[str]) -> list[list[int]]:
        encodings = self.tokenizer.encode_batch_fast(texts, add_special_tokens=not self.chat_template)
        return [encoding.ids for encoding in encodings]

    def save(self, folder: Path) -> None:
        self.tokenizer.save(str(folder / "tokenizer.json"))
        (folder / "format.json").write_text(json.dumps(vars(self) | {"tokenizer": None}))

    @classmethod
    def load(cls, folder: Path) -> "PromptFormat":
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        return cls(**json.loads((folder / "format.json").read_bytes()) | {"tokenizer": tokenizer})


class Continuation:
    """One reply while it is written."""

    def __init__(self, request: ReadRequest, prompt: str, prompt_ids: list[int], prompt_format: PromptFormat) -> None:
        self.request, self.prompt_ids, self._format = request, prompt_ids, prompt_format
        # Some chat templates open the reasoning themselves.
        self._opening = THINK_START if prompt_format.chat_template and prompt.rstrip().endswith(THINK_START) else ""
        self.restart()

    def restart(self) -> None:
        self.is_done = self._is_truncated = False
        self._ids: list[int] = []
        self._tokens: list[str] = []
        self._logprobs: list[float] = []
        self._stream = DecodeStream(skip_special_tokens=True)

    def add(self, token: int, logprob: float) -> bool:
        """Gives whether the reply is done."""
        self._logprobs.append(logprob)
        if token in self._format.end_tokens:
            self.is_done = True
            return True
        self._ids.append(token)
        self._tokens.append(self._stream.step(self._format.tokenizer, token) or "")
        has_stopped = self._has_stopped()
        self._is_truncated = not has_stopped and len(self._ids) >= self.request.max_new_tokens
        self.is_done = has_stopped or self._is_truncated
        return self.is_done

    def _has_stopped(self) -> bool:
        if not self.request.stop:
            return False
        _, text = split_reasoning(self._opening + "".join(self._tokens))
        return until_stop(text, self.request.stop) != text

    def completion(self) -> Completion:
        text = self._opening + self._format.tokenizer.decode(self._ids)
        return Completion(text, self._is_truncated, len(self.prompt_ids), len(self._ids), self._tokens, self._logprobs)
