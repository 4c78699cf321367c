"""Turning an encoder or a cross-encoder into its int8 form."""

from pathlib import Path
from typing import Any

import torch
from tokenizers import Encoding

from sigmavortex.models.int8.bert import with_exportable_layers
from sigmavortex.models.int8.deberta import ExportableLayer
from sigmavortex.models.int8.linear import quantize_linears
from sigmavortex.models.samples import SAMPLES
from sigmavortex.models.torch.deberta import Deberta, is_deberta_v3
from sigmavortex.models.torch.text_modules import Classifier, load_text_module
from sigmavortex.settings.models import ModelSpec


def convert(spec: ModelSpec, target: Path) -> None:
    module: Any = load_text_module(spec, torch.float32)
    tokenizer, path = module.tokenizer, target / "model.onnx"
    tokenizer.save(str(target / "tokenizer.json"))
    example = _as_batch(tokenizer.encode("Any text will do.", "So will this."))
    is_deberta = isinstance(module, Classifier) and is_deberta_v3(module.model.config)
    if is_deberta:
        module = Deberta(module.model, ExportableLayer).eval()
        layers = module.layers
    else:
        layers = with_exportable_layers(module.backbone)
    if layers:
        samples = [tokenizer.encode(*pair[: 1 if spec.kind == "encoder" else 2]) for pair in SAMPLES]
        quantize_linears(layers, lambda: [module(*_as_batch(sample)) for sample in samples], not is_deberta)
    _export(module, example, path)
    if not layers:
        _quantize_blockwise(path)


def _as_batch(encoding: Encoding) -> tuple[Any, ...]:
    """Two rows, because a traced size of 1 can be mistaken for a constant."""
    by_token = (torch.tensor([values] * 2) for values in (encoding.ids, encoding.type_ids, encoding.attention_mask))
    return *by_token, torch.tensor(0)


def _export(module: Any, example: tuple[Any, ...], path: Path) -> None:
    axes = {name: {0: "batch", 1: "tokens"} for name in ("input_ids", "token_type_ids", "attention_mask")}
    names = [*axes, "prefix_tokens"]
    torch.onnx.export(module, example, str(path), input_names=names, dynamic_axes=axes, opset_version=17, dynamo=False)


def _quantize_blockwise(path: Path) -> None:
    """A scale per 128 values suits any network. One scale per tensor can turn an entailment into its opposite."""
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(path), bits=8, block_size=128, is_symmetric=True, accuracy_level=4)
    quantizer.process()
    onnx.save(quantizer.model.model, path)
