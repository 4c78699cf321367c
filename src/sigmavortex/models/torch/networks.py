"""The torch engine: half precision on a GPU, and the fp32 reference anywhere."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from tokenizers import Encoding, Tokenizer

from sigmavortex.models.batching import length_batches
from sigmavortex.settings.models import ModelSpec

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def device_for(spec: ModelSpec) -> str:
    return "cuda" if spec.gpus and torch.cuda.is_available() else "cpu"


def placed(module: Any, spec: ModelSpec, threads: int) -> Any:
    torch.set_num_threads(threads)
    return module.to(device_for(spec), _DTYPES[spec.precision]).eval()


def in_batches(run: Callable[[list[int]], Sequence[Any]], lengths: Sequence[int], spec: ModelSpec) -> list[Any]:
    """The outputs of `run` in input order. A batch that exhausts the GPU's memory is halved."""
    on_gpu = device_for(spec) == "cuda"
    # On a CPU padding costs more than batching saves.
    waiting = length_batches(lengths, spec.batch_tokens or (65_536 if on_gpu else 2_048), pad=on_gpu)[::-1]
    outputs: list[Any] = [None] * len(lengths)
    while waiting:
        batch = waiting.pop()
        try:
            with torch.inference_mode():
                for index, output in zip(batch, run(batch), strict=True):
                    outputs[index] = output
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise
            waiting += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
    return outputs


class TextModule(torch.nn.Module):
    """A sentence encoder or a cross-encoder, as one function from token ids to a row of numbers."""

    def __init__(self, kind: str, folder: Path) -> None:
        super().__init__()
        self.embeds = kind == "encoder"
        if self.embeds:
            from sentence_transformers import SentenceTransformer

            self.model = SentenceTransformer(str(folder), device="cpu").float()
            self.source_tokenizer, limit = self.model.tokenizer, self.model.max_seq_length
        else:
            self.model = transformers.AutoModelForSequenceClassification.from_pretrained(folder).float()
            self.source_tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
            limit = min(self.source_tokenizer.model_max_length, self.model.config.max_position_embeddings)
        self.tokenizer = Tokenizer.from_str(self.source_tokenizer.backend_tokenizer.to_str())
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(limit)

    def forward(self, input_ids: Any, token_type_ids: Any, attention_mask: Any) -> Any:
        inputs = {"input_ids": input_ids, "attention_mask": attention_mask}
        if "token_type_ids" in self.source_tokenizer.model_input_names:
            inputs["token_type_ids"] = token_type_ids
        return self.model(inputs)["sentence_embedding"] if self.embeds else self.model(**inputs).logits


class TorchNetwork:
    def __init__(self, spec: ModelSpec, folder: Path, threads: int) -> None:
        self._spec = spec
        self._module = placed(TextModule(spec.kind, folder), spec, threads)
        self.tokenizer = self._module.tokenizer

    def __call__(self, encodings: Sequence[Encoding]) -> np.ndarray:
        def run(batch: list[int]) -> Any:
            inputs = np.zeros((3, len(batch), len(encodings[batch[0]])), np.int64)
            inputs[0] = self._module.source_tokenizer.pad_token_id or 0
            for row, index in enumerate(batch):
                encoding = encodings[index]
                inputs[:, row, : len(encoding)] = encoding.ids, encoding.type_ids, encoding.attention_mask
            return self._module(*torch.from_numpy(inputs).to(device_for(self._spec))).float()

        # The rows stay on the device until the end, so that a GPU works while the next batch is packed.
        return torch.stack(in_batches(run, [len(encoding) for encoding in encodings], self._spec)).cpu().numpy()


def load_generator(folder: Path) -> Any:
    seq2seq = transformers.AutoConfig.from_pretrained(folder).is_encoder_decoder
    loader = transformers.AutoModelForSeq2SeqLM if seq2seq else transformers.AutoModelForCausalLM
    return loader.from_pretrained(folder)


def prompt_format(folder: Path) -> tuple[Tokenizer, str | None]:
    """A reader's tokenizer and, for a chat model, its template with `{prompt}` in the user's turn."""
    source = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer = Tokenizer.from_str(source.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if not source.chat_template:
        return tokenizer, None
    turn = [{"role": "user", "content": "{prompt}"}]
    return tokenizer, source.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)


class TorchGenerator:
    def __init__(self, spec: ModelSpec, folder: Path, threads: int) -> None:
        self._spec = spec
        self._model = placed(load_generator(folder), spec, threads)
        self.tokenizer, self.chat_template = prompt_format(folder)
        self._ends = np.atleast_1d(self._model.generation_config.eos_token_id).tolist()

    def __call__(self, prompts: Sequence[Encoding], max_new_tokens: int) -> list[tuple[list[int], float]]:
        def run(batch: list[int]) -> list[tuple[list[int], float]]:
            width = len(prompts[batch[0]])
            inputs = np.zeros((2, len(batch), width), np.int64)
            for row, index in enumerate(batch):
                length = len(prompts[index])
                span = slice(length) if self._model.config.is_encoder_decoder else slice(width - length, width)
                inputs[:, row, span] = prompts[index].ids, prompts[index].attention_mask
            ids, mask = torch.from_numpy(inputs).to(device_for(self._spec))
            output = self._model.generate(
                input_ids=ids,
                attention_mask=mask,
                max_new_tokens=max_new_tokens,
                do_sample=False,
                num_beams=1,
                repetition_penalty=1.0,
                pad_token_id=self._ends[0],
                output_logits=True,
                return_dict_in_generate=True,
            )
            tokens = output.sequences[:, -len(output.logits) :]
            logprobs = torch.stack(output.logits, 1).float().log_softmax(-1).gather(2, tokens[..., None])[..., 0]
            return [self._until_end(*pair) for pair in zip(tokens.tolist(), logprobs.tolist(), strict=True)]

        return in_batches(run, [len(prompt) for prompt in prompts], self._spec)

    def _until_end(self, tokens: list[int], logprobs: list[float]) -> tuple[list[int], float]:
        end = next((at for at, token in enumerate(tokens) if token in self._ends), len(tokens))
        return tokens[:end], sum(logprobs[: end + 1])
