"""Rescaling a T5 model so that it survives int8.

A few of T5's channels carry activations hundreds of times the rest, and int8 with one scale per token rounds the rest
away. Dividing such a channel where it is produced and multiplying it where it is consumed leaves the fp32 function as
it was (SmoothQuant, Xiao et al., 2023).
"""

from collections.abc import Iterator
from typing import Any

import torch

from sigmavortex.models.samples import SAMPLES


@torch.no_grad()
def smooth(model: Any, tokenizer: Any) -> Any:
    links = list(_links(model.eval()))
    peaks: dict[Any, Any] = {}

    def record(layer: Any, inputs: tuple[Any, ...]) -> None:
        peak = inputs[0].abs().flatten(0, -2).amax(0)
        peaks[layer] = torch.maximum(peaks.get(layer, torch.tensor(1e-3)), peak)

    hooks = [consumers[0].register_forward_pre_hook(record) for _, consumers in links]
    for prompt, answer in SAMPLES:
        model(**tokenizer(prompt, return_tensors="pt"), labels=tokenizer(answer, return_tensors="pt").input_ids)
    for hook in hooks:
        hook.remove()

    for producer, consumers in links:
        weights = torch.cat([layer.weight.abs() for layer in consumers])
        weight_peak = (weights / weights.amax(1, keepdim=True).clamp(min=1e-8)).amax(0).clamp(min=1e-3)
        activation_peak = peaks[consumers[0]].clamp(min=peaks[consumers[0]].median())
        scale = (activation_peak / weight_peak).sqrt()
        scale /= scale.median()
        producer.weight.div_(scale if producer.weight.dim() == 1 else scale[:, None])
        for layer in consumers:
            layer.weight.mul_(scale)
    return model


def _links(model: Any) -> Iterator[tuple[Any, list[Any]]]:
    """Each layer whose output is linear in its weights, with all the layers that consume that output."""
    memory_readers = []
    for block in [*model.encoder.block, *model.decoder.block]:
        attention, feed_forward = block.layer[0].SelfAttention, block.layer[-1].DenseReluDense
        yield block.layer[0].layer_norm, [attention.q, attention.k, attention.v]
        yield attention.v, [attention.o]
        if model.config.is_gated_act:
            yield block.layer[-1].layer_norm, [feed_forward.wi_0, feed_forward.wi_1]
            yield feed_forward.wi_1, [feed_forward.wo]
        else:
            yield block.layer[-1].layer_norm, [feed_forward.wi]
        if block.is_decoder:
            cross = block.layer[1].EncDecAttention
            yield block.layer[1].layer_norm, [cross.q]
            yield cross.v, [cross.o]
            memory_readers += [cross.k, cross.v]
    yield model.encoder.final_layer_norm, memory_readers
    if model.lm_head.weight.data_ptr() != model.shared.weight.data_ptr():
        yield model.decoder.final_layer_norm, [model.lm_head]
