"""Loading a model's files as torch modules, and putting them on their device."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer

from sigmavortex.errors import InputError
from sigmavortex.models.engines import EngineFault
from sigmavortex.models.generation import PromptFormat
from sigmavortex.models.gpus import usable_gpus
from sigmavortex.settings.models import ModelSpec

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

# Models are loaded in their precision, never cast to it: a cast would round what transformers keeps in fp32.
DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def device_for(spec: ModelSpec) -> str:
    if not spec.gpus:
        return "cpu"
    if not usable_gpus():
        raise InputError(
            f"The {spec.label} was given a GPU that torch cannot use. Check the driver, and that torch is a CUDA "
            f"build with kernels for this card, or set {spec.called}.gpus=0."
        )
    return spec.device or usable_gpus()[0].device


def is_memory_shortage(error: RuntimeError) -> bool:
    """Only torch's own allocator has a class for it. A context, a cuBLAS handle and Apple's GPU say it in words."""
    return isinstance(error, torch.OutOfMemoryError) or bool(re.search("out of memory|ALLOC_FAILED", str(error)))


def pretrained(loader: Any, folder: Path | str, dtype: Any, unused: tuple[str, ...] = ()) -> Any:
    """transformers fills the weights that a checkpoint lacks with random numbers. Only `unused` ones may be absent."""
    model, report = loader.from_pretrained(folder, dtype=dtype, output_loading_info=True)
    if missing := sorted(name for name in report["missing_keys"] if not name.startswith(unused)):
        raise InputError(
            f"The model in {folder} lacks {len(missing):,} of the weights of a {type(model).__name__}, such as "
            f"{missing[0]}, so its outputs would be random. Choose another model."
        )
    return model


def placed(module: Any, spec: ModelSpec, threads: int) -> Any:
    torch.set_num_threads(threads)
    if spec.gpus:
        # From the H100 on, torch would choose cuDNN's attention, which plans each new shape for up to half a second.
        torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        return module.to(device_for(spec)).eval()
    except RuntimeError as error:
        if is_memory_shortage(error):
            raise EngineFault(spec, "it does not fit in the GPU's free memory") from error
        raise


def to_device(array: np.ndarray, device: str) -> Any:
    """Without waiting for the work that a GPU still has to do."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.startswith("cuda") else tensor.to(device)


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
