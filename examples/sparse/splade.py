"""A learned sparse retriever, after SPLADE (Formal et al., 2021), as one class."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from transformers import AutoModelForMaskedLM, AutoTokenizer

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH = 8


@cache
def network(name: str) -> tuple:
    return AutoTokenizer.from_pretrained(name), AutoModelForMaskedLM.from_pretrained(name).to(DEVICE).eval()


class Splade:
    def __init__(self, model: str, terms: int = 128) -> None:
        """`terms` is the most that a text keeps."""
        self.model, self.terms = model, terms

    def build(self, passages: Iterable[pd.DataFrame], folder: Path) -> None:
        ids, weights = [], []
        for shard in passages:
            ids += shard["passage_id"].tolist()
            weights.append(self.encode((shard["title"] + " " + shard["text"]).tolist()))
        np.save(folder / "ids.npy", np.array(ids))
        sparse.save_npz(folder / "postings.npz", sparse.vstack(weights).T.tocsr())

    def load(self, folder: Path) -> None:
        self.ids, self.postings = np.load(folder / "ids.npy"), sparse.load_npz(folder / "postings.npz")

    def search(self, texts: Sequence[str], k: int) -> list[list[tuple[str, float]]]:
        rankings = []
        for scores in sparse.csr_matrix(self.encode(texts) @ self.postings):
            best = np.lexsort((scores.indices, -scores.data))[:k]
            rankings.append(list(zip(self.ids[scores.indices[best]], scores.data[best], strict=True)))
        return rankings

    @torch.inference_mode()
    def encode(self, texts: Sequence[str]) -> sparse.csr_array:
        """A term's weight is log(1 + its highest logit at any token of the text)."""
        tokenizer, model = network(self.model)
        order, batches = np.argsort(list(map(len, texts))), []  # texts of like length need little padding
        for start in range(0, len(texts), BATCH):
            batch = [texts[place] for place in order[start : start + BATCH]]
            tokens = tokenizer(batch, padding=True, truncation=True, max_length=256, return_tensors="pt").to(DEVICE)
            logits = model(**tokens).logits.masked_fill(tokens["attention_mask"][..., None] == 0, 0)
            weights = logits.amax(dim=1).relu().log1p()
            kept = weights.topk(self.terms)
            batches.append(
                sparse.csr_array(torch.zeros_like(weights).scatter(1, kept.indices, kept.values).cpu().numpy())
            )
        return sparse.vstack(batches).tocsr()[np.argsort(order)]
