"""Turning a reader into its int8 form."""

from pathlib import Path
from typing import Any

from ctranslate2.converters import TransformersConverter
from transformers import AutoTokenizer, MT5ForConditionalGeneration, T5ForConditionalGeneration

from sigmavortex.models.int8.smoothing import smooth
from sigmavortex.models.sources import files
from sigmavortex.models.torch.loading import prompt_format
from sigmavortex.settings.models import ModelSpec


def convert(spec: ModelSpec, target: Path) -> None:
    source = files.fetch(spec)

    class Converter(TransformersConverter):
        def load_model(self, *args: Any, **kwargs: Any) -> Any:
            model = super().load_model(*args, **kwargs)
            is_t5 = isinstance(model, T5ForConditionalGeneration | MT5ForConditionalGeneration)
            return smooth(model.float(), AutoTokenizer.from_pretrained(source)) if is_t5 else model

    Converter(str(source)).convert(str(target), quantization="int8", force=True)
    prompt_format(source).save(target)
