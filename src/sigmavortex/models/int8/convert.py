"""Turning a model into its int8 form. Runs as a process of its own, so that the actors never hold torch."""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from tokenizers import Encoding
from transformers import AutoTokenizer

from sigmavortex.models.int8.linear import quantize_linears
from sigmavortex.models.int8.smoothing import SAMPLES, smooth
from sigmavortex.models.int8.unpadded_bert import with_unpadded_layers
from sigmavortex.models.int8.unpadded_deberta import UnpaddedDeberta, is_supported
from sigmavortex.models.sources import SMOOTHED_READERS
from sigmavortex.models.torch.networks import TextModule, prompt_format


def convert_network(kind: str, source: Path, target: Path) -> None:
    module = TextModule(kind, source).eval()
    tokenizer, path = module.tokenizer, target / "model.onnx"
    tokenizer.save(str(target / "tokenizer.json"))
    example = _as_batch(tokenizer.encode("Any text will do.", "So will this."))
    is_deberta = not module.embeds and is_supported(module.model.config)
    if is_deberta:
        module = UnpaddedDeberta(module.model).eval()
        layers = module.layers
    else:
        layers = with_unpadded_layers(module)
    if layers:
        samples = [tokenizer.encode(*pair[: 1 if kind == "encoder" else 2]) for pair in SAMPLES]
        # BERT has outliers before its attention too: rotating them away cuts MiniLM's error to a fifth.
        quantize_linears(layers, lambda: [module(*_as_batch(sample)) for sample in samples], not is_deberta)
    _export(module, example, path)
    if not layers:
        _quantize_blockwise(path)


def _as_batch(encoding: Encoding) -> tuple[Any, ...]:
    """Two rows, because a traced size of 1 can be mistaken for a constant."""
    return tuple(torch.tensor([values] * 2) for values in (encoding.ids, encoding.type_ids, encoding.attention_mask))


def _export(module: Any, example: tuple[Any, ...], path: Path) -> None:
    names = ["input_ids", "token_type_ids", "attention_mask"]
    axes = {name: {0: "batch", 1: "tokens"} for name in names}
    torch.onnx.export(module, example, str(path), input_names=names, dynamic_axes=axes, opset_version=17, dynamo=False)


def _quantize_blockwise(path: Path) -> None:
    """A scale per 128 values suits any network. One scale per tensor can turn an entailment into its opposite."""
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(path), bits=8, block_size=128, is_symmetric=True, accuracy_level=4)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def convert_reader(source: Path, target: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    config = json.loads((source / "config.json").read_bytes())

    class Converter(TransformersConverter):
        def load_model(self, *args: Any, **kwargs: Any) -> Any:
            model = super().load_model(*args, **kwargs)
            smoothed = config["model_type"] in SMOOTHED_READERS
            return smooth(model.float(), AutoTokenizer.from_pretrained(source)) if smoothed else model

    Converter(str(source)).convert(str(target), quantization="int8", force=True)
    tokenizer, chat_template = prompt_format(source)
    tokenizer.save(str(target / "tokenizer.json"))
    layout = {"seq2seq": config.get("is_encoder_decoder", False), "chat_template": chat_template}
    (target / "layout.json").write_text(json.dumps(layout))


if __name__ == "__main__":
    model_kind, source_folder, target_folder = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    if model_kind == "reader":
        convert_reader(source_folder, target_folder)
    else:
        convert_network(model_kind, source_folder, target_folder)
