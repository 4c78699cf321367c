"""Sentence encoders and cross-encoders, each as one function from token ids to a row of numbers."""

from pathlib import Path
from typing import Any

import torch
import transformers

from sigmavortex.models.sources import files
from sigmavortex.models.torch.loading import plain_tokenizer, pretrained
from sigmavortex.settings.models import ModelSpec


class TextModule(torch.nn.Module):
    """`backbone` gives a state for each token. What is made of those states is up to a subclass."""

    def __init__(self, backbone: Any, source_tokenizer: Any, limit: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.tokenizer, self.pad_token = plain_tokenizer(source_tokenizer, limit), source_tokenizer.pad_token_id or 0
        self.has_types = "token_type_ids" in source_tokenizer.model_input_names
        self.can_pack = True

    def inputs(self, input_ids: Any, token_type_ids: Any, attention_mask: Any) -> dict[str, Any]:
        types = {"token_type_ids": token_type_ids} if self.has_types else {}
        return {"input_ids": input_ids, "attention_mask": attention_mask, **types}

    def from_packed(self, states: Any, starts: Any, owners: Any) -> Any:
        """The outputs, from the [1, all tokens, width] states of packed texts."""
        raise NotImplementedError


class SentenceEncoder(TextModule):
    """A model as sentence-transformers runs it: the backbone, a pooling, and perhaps further layers."""

    def __init__(self, folder: Path, dtype: Any, pooling: str | None) -> None:
        from sentence_transformers import SentenceTransformer
        from sentence_transformers.sentence_transformer.modules import Pooling

        config = transformers.AutoConfig.from_pretrained(folder)
        if config.model_type == "dpr":  # AutoModel would take a passage tower for a question tower
            tower = pretrained(getattr(transformers, config.architectures[0]), folder, dtype)
            dpr = getattr(tower, "ctx_encoder", None) or tower.question_encoder
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
            super().__init__(dpr.bert_model, tokenizer, config.max_position_embeddings)
            after = [Pooling(config.hidden_size, "cls")]
        else:
            model = SentenceTransformer(str(folder), device="cpu", model_kwargs={"dtype": dtype})
            first, *after = model
            # sentence-transformers does not pass on which weights it found.
            pretrained(type(first.auto_model), first.auto_model.name_or_path, "auto", unused=("pooler.",))
            super().__init__(first.auto_model, model.tokenizer, model.max_seq_length)
        self.after = torch.nn.ModuleList(after).to(dtype)
        self.pools_prefix = True
        for module in after:
            if isinstance(module, Pooling):
                module.pooling_mode = pooling or module.pooling_mode
                self.can_pack = self.pools_prefix = module.include_prompt

    def forward(self, input_ids: Any, token_type_ids: Any, attention_mask: Any, prefix_tokens: Any) -> Any:
        states = self.backbone(**self.inputs(input_ids, token_type_ids, attention_mask))[0]
        if not self.pools_prefix:
            attention_mask = attention_mask * (attention_mask.cumsum(1) > prefix_tokens)
        return self._pooled({"token_embeddings": states, "attention_mask": attention_mask})

    def from_packed(self, states: Any, starts: Any, owners: Any) -> Any:
        return self._pooled({"token_embeddings": states, "cu_seq_lens_q": starts, "seq_idx": owners[None]})

    def _pooled(self, features: dict[str, Any]) -> Any:
        for module in self.after:
            features = module(features)
        return features["sentence_embedding"]


class Classifier(TextModule):
    def __init__(self, folder: Path, dtype: Any) -> None:
        model = pretrained(transformers.AutoModelForSequenceClassification, folder, dtype)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        super().__init__(
            model.base_model, tokenizer, min(tokenizer.model_max_length, model.config.max_position_embeddings)
        )
        self.model = model

    def forward(self, input_ids: Any, token_type_ids: Any, attention_mask: Any, prefix_tokens: Any) -> Any:
        return self.model(**self.inputs(input_ids, token_type_ids, attention_mask)).logits

    def from_packed(self, states: Any, starts: Any, owners: Any) -> Any:
        first_tokens, pooler = states[0, starts[:-1], None], self.backbone.pooler
        return self.model.classifier(pooler(first_tokens) if pooler else first_tokens)


def load_text_module(spec: ModelSpec, dtype: Any) -> TextModule:
    folder, pooling = files.fetch(spec), getattr(spec, "pooling", None)
    return (SentenceEncoder(folder, dtype, pooling) if spec.kind == "encoder" else Classifier(folder, dtype)).eval()
