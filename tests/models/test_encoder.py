import numpy as np
import pytest
from sentence_transformers import SentenceTransformer

from sigmavortex.models import engines, sources
from sigmavortex.settings.models import EncoderSpec

TEXTS = [
    "Lake Baikal\nA rift lake in southern Siberia, and the deepest on Earth.",
    "Who directed Metropolis?",
    "Who directed Casablanca?",
    "",
    "  東京 is the capital of Japan. ",
    "The river flows north past farms and mills. " * 60,
]


def matrix(vectors):
    return np.stack([np.frombuffer(vector, np.float32) for vector in vectors])


@pytest.fixture(scope="module")
def reference():
    folder = sources.fetch(sources.resolve(EncoderSpec(), on_gpu=False))
    return SentenceTransformer(str(folder), device="cpu").encode(TEXTS, normalize_embeddings=True)


def test_fp32_equals_sentence_transformers(run, reference):
    vectors = matrix(run(EncoderSpec(precision="fp32"), "encode_passages", TEXTS))
    np.testing.assert_allclose(vectors, reference, atol=1e-5)


def test_int8_stays_close_to_sentence_transformers(run, reference):
    assert (matrix(run(EncoderSpec(), "encode_passages", TEXTS)) * reference).sum(1).min() > 0.99


def test_int8_vector_does_not_depend_on_its_neighbours(run):
    alone = [run(EncoderSpec(), "encode_passages", [text])[0] for text in TEXTS]
    assert run(EncoderSpec(), "encode_passages", TEXTS) == alone
    assert run(EncoderSpec(), "encode_passages", []) == []


def test_chunks_and_padding_as_on_a_gpu_give_the_same_vectors(run, reference, monkeypatch):
    monkeypatch.setattr(engines, "GPU_CHUNK", 4)
    vectors = matrix(run(EncoderSpec(precision="fp32", gpus=1), "encode_passages", TEXTS))
    np.testing.assert_allclose(vectors, reference, atol=1e-4)


def test_each_side_gets_its_own_prefix(run):
    prefixed = EncoderSpec(query_prefix="query: ", passage_prefix="passage: ")
    vectors = run(prefixed, "encode_queries", ["snow"]) + run(prefixed, "encode_passages", ["snow"])
    assert vectors == [run(EncoderSpec(), "encode_passages", [text])[0] for text in ("query: snow", "passage: snow")]


def test_max_tokens_cuts_the_end(run):
    cut = run(EncoderSpec(max_tokens=4), "encode_passages", ["deep lake in Siberia"])
    assert cut == run(EncoderSpec(), "encode_passages", ["deep lake"])
