"""Loading a model's files as torch modules, and putting them on their device."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer

from sigmavortex.errors import InputError
from sigmavortex.models.generation import PromptFormat
from sigmavortex.settings.models import ModelSpec

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

# Models are loaded in their precision, never cast to it: a cast would round what transformers keeps in fp32.
DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def device_for(spec: ModelSpec) -> str:
    if spec.gpus and not torch.cuda.is_available():
        raise InputError(
            f"The {spec.label} was given a GPU that torch cannot use. Check the driver, and that torch is a CUDA "
            f"build, or set {spec.called}.gpus=0."
        )
    return "cuda" if spec.gpus else "cpu"


def placed(module: Any, spec: ModelSpec, threads: int) -> Any:
    torch.set_num_threads(threads)
    try:
        return module.to(device_for(spec)).eval()
    except torch.OutOfMemoryError as error:
        raise InputError(
            f"The {spec.label} does not fit in the GPU's free memory. Give it a GPU of its own with "
            f"{spec.called}.gpus=1, choose a smaller model, or put it behind a server."
        ) from error


def to_device(array: np.ndarray, device: str) -> Any:
    """Without waiting for the work that a GPU still has to do."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device == "cuda" else tensor


def plain_tokenizer(source: Any, limit: int | None = None) -> Tokenizer:
    tokenizer = Tokenizer.from_str(source.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if limit:
        tokenizer.enable_truncation(limit)
    return tokenizer


def prompt_format(folder: Path) -> PromptFormat:
    source, config = transformers.AutoTokenizer.from_pretrained(folder), transformers.AutoConfig.from_pretrained(folder)
    has_own = (folder / "generation_config.json").exists()
    ends = (
        transformers.GenerationConfig.from_pretrained(folder).eos_token_id if has_own else None
    ) or source.eos_token_id
    return PromptFormat(
        plain_tokenizer(source),
        bool(config.is_encoder_decoder),
        np.atleast_1d(ends).tolist(),
        source.get_chat_template() if source.chat_template else None,
        {name: str(token) for name, token in source.special_tokens_map.items()},
    )
