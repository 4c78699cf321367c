"""The syntactic and causal arms of TVE, and the entities that CCB links, from a spaCy parse."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from sigmavortex.hashing import text_key
from sigmavortex.model_io import CAUSAL_SIZE, SYNTACTIC_SIZE, Parse
from sigmavortex.models.sources import spacy_source
from sigmavortex.settings.models import ModelSpec

_MAX_CHARACTERS = 100_000
_POS_TAGS = "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split()  # noqa: SIM905
_DEPENDENCIES = (
    *("nsubj", "dobj", "pobj", "prep", "amod", "advmod", "det", "aux", "cc", "conj", "compound", "ROOT"),
    *("attr", "appos", "relcl", "advcl", "ccomp", "xcomp", "acl", "poss", "nummod"),
)
_ENTITY_TYPES = ("PERSON", "ORG", "GPE", "EVENT", "LAW", "DATE")
_CAUSAL_VERBS = frozenset(
    {"cause", "lead", "result", "trigger", "produce", "create", "generate", "induce", "drive", "enable", "prevent"}
    | {"force", "allow", "affect", "influence", "contribute", "stem", "derive", "arise", "provoke", "yield"}
)
_CONNECTIVES = frozenset({"because", "therefore", "thus", "hence", "consequently", "since", "so", "due", "thereby"})
_TEMPORAL = frozenset({"before", "after", "when", "then", "while", "during", "until", "later", "earlier", "following"})
_CONDITIONALS = frozenset({"if", "unless", "whether", "provided", "assuming"})
_ROOT_BINS = 6


def settle(spec: ModelSpec, on_gpu: bool) -> dict[str, Any]:
    return {"revision": spacy_source.revision(spec.name), "precision": "fp32"}


def prepare(spec: ModelSpec) -> None:
    spacy_source.fetch(spec.name)


class Parser:
    def __init__(self, spec: ModelSpec, threads: int) -> None:
        import spacy
        from thinc.api import use_ops

        # NumPy's matrix products are about three times as fast as those of the BLIS that spaCy brings.
        with use_ops("numpy", use_blis=False):
            self._nlp = spacy.load(spacy_source.fetch(spec.name))

    def parse(self, texts: Sequence[str]) -> list[Parse]:
        documents = self._nlp.pipe((text[:_MAX_CHARACTERS] for text in texts), batch_size=64)
        return [features(document) for document in documents]

    def spans(self, texts: Sequence[str]) -> list[list[list[tuple[int, int]]]]:
        """For each text: where its entities start and end, and where its noun phrases do."""
        documents = self._nlp.pipe(text[:_MAX_CHARACTERS] for text in texts)
        return [
            [[(span.start_char, span.end_char) for span in spans] for spans in (document.ents, document.noun_chunks)]
            for document in documents
        ]


load = Parser


def features(document: Any) -> Parse:
    tokens = max(len(document), 1)
    tags = Counter(token.pos_ for token in document)
    labels = Counter(token.dep_ for token in document)
    words = Counter(token.lower_ for token in document)
    depths = [sum(1 for _ in token.ancestors) for token in document] or [0]
    verbs = [token for token in document if token.pos_ == "VERB" and token.lemma_.lower() in _CAUSAL_VERBS]
    roots = Counter(
        text_key(token.lemma_.lower()) % _ROOT_BINS
        for token in document
        if token.dep_ == "ROOT" and token.pos_ == "VERB"
    )
    entity_types = Counter(entity.label_ for entity in document.ents)

    def among(vocabulary: frozenset[str]) -> int:
        return sum(words[word] for word in vocabulary)

    def verbs_with(label: str) -> int:
        return sum(any(child.dep_ == label for child in verb.children) for verb in verbs)

    syntactic_counts = [
        *(tags[tag] for tag in _POS_TAGS),
        *(labels[label] for label in _DEPENDENCIES),
        *(labels["neg"], labels["auxpass"], among(_CONDITIONALS), labels["mark"], len(document.ents)),
    ]
    causal_counts = [
        labels["nsubj"] + labels["nsubjpass"],
        labels["dobj"] + labels["pobj"],
        *(len(verbs), verbs_with("neg"), verbs_with("auxpass")),
        *(among(_CONNECTIVES), among(_TEMPORAL), words["if"]),
        *(roots[bin_] for bin_ in range(_ROOT_BINS)),
    ]
    # Depths are scaled to the size of the shares beside them, or they alone would set the direction.
    syntactic = [*(count / tokens for count in syntactic_counts), np.mean(depths) / 10, max(depths) / 20]
    shares = [entity_types[label] / max(len(document.ents), 1) for label in _ENTITY_TYPES]
    causal = [*(count / tokens for count in causal_counts), *shares]
    arms = np.concatenate([_unit(syntactic, SYNTACTIC_SIZE), _unit(causal, CAUSAL_SIZE)])
    entities = sorted({text_key(" ".join(entity.text.lower().split())) for entity in document.ents})
    return Parse(arms.tobytes(), entities, len(verbs) / tokens)


def _unit(values: list[Any], size: int) -> np.ndarray:
    vector = np.pad(values, (0, size - len(values)))
    return (vector / (np.linalg.norm(vector) or 1)).astype(np.float32)
