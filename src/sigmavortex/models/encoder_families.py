"""How encoders are meant to be used, where their own files do not say it or a server hides those files."""

import re
from collections.abc import Mapping
from typing import Any

from sigmavortex.settings.models import EncoderSpec

_SEARCH_TASK = "Given a web search query, retrieve relevant passages that answer the query"
# A pattern of the model's name, and what its makers document.
_FAMILIES: dict[str, dict[str, str]] = {
    r"(^|[/-])e5-(small|base|large)(?!.*instruct)": {"query_prefix": "query: ", "passage_prefix": "passage: "},
    r"e5-.*instruct": {"query_prefix": f"Instruct: {_SEARCH_TASK}\nQuery: "},
    r"qwen3-embedding": {"query_prefix": f"Instruct: {_SEARCH_TASK}\nQuery:"},
    r"bge-(small|base|large)-en|mxbai-embed-large": {
        "query_prefix": "Represent this sentence for searching relevant passages: "
    },
    r"nomic-embed-text": {"query_prefix": "search_query: ", "passage_prefix": "search_document: "},
    r"contriever|tas-b|-dot-|dpr-(ctx|question)_encoder": {"similarity": "dot"},
}
_PLAIN = {"query_prefix": "", "passage_prefix": "", "similarity": "cosine", "query_encoder": None}


def as_its_makers_do(spec: EncoderSpec, declared: Mapping[str, Any]) -> dict[str, Any]:
    """The job's own settings come first, then what the model's files have `declared`, then its family's."""
    settled: dict[str, Any] = dict(_PLAIN)
    for pattern, settings in _FAMILIES.items():
        if re.search(pattern, spec.name, re.IGNORECASE):
            settled |= settings
    if "dpr-ctx_encoder" in spec.name and not spec.served:
        settled["query_encoder"] = spec.name.replace("dpr-ctx_encoder", "dpr-question_encoder")
    return settled | dict(declared) | spec.model_dump(include=set(_PLAIN), exclude_none=True)
