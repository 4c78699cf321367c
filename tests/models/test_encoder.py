import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer

from sigmavortex.errors import InputError
from sigmavortex.model_io import Failure, unit_length
from sigmavortex.models import encoder
from sigmavortex.models.resolving import resolve
from sigmavortex.models.sources import files
from sigmavortex.models.torch.network import TorchNetwork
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
    folder = files.fetch(resolve(EncoderSpec(), on_gpu=False))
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


@pytest.mark.parametrize("layout", ["packed", "padded"])
def test_the_layouts_of_a_gpu_give_the_same_vectors(reference, layout):
    network = TorchNetwork(resolve(EncoderSpec(precision="fp32", batch_tokens=290), on_gpu=False), 1, layout)
    vectors = network(network.tokenizer.encode_batch([text.strip() for text in TEXTS]))
    np.testing.assert_allclose(unit_length(vectors), reference, atol=1e-5)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_gpu_that_torch_cannot_use_is_an_error(run):
    with pytest.raises(InputError, match="torch cannot use"):
        run(EncoderSpec(precision="fp16", gpus=1), "encode_passages", ["snow"])


def test_a_vector_that_is_zero_or_not_finite_is_a_failure():
    outputs = encoder.packed(np.array([[1, 0], [0, 0], [np.nan, 1], [np.inf, 1]], np.float32))
    assert [isinstance(output, Failure) for output in outputs] == [False, True, True, True]


@pytest.fixture(scope="module")
def minilm():
    return files.fetch(resolve(EncoderSpec(), on_gpu=False))


def changed_copy(source, target, pooling, **config):
    """MiniLM without its last module, which scales to unit length."""
    shutil.copytree(source, target)
    (target / "modules.json").write_text(json.dumps(json.loads((source / "modules.json").read_text())[:2]))
    (target / "1_Pooling" / "config.json").write_text(json.dumps({"embedding_dimension": 384} | pooling))
    (target / "config_sentence_transformers.json").write_text(json.dumps(config))
    return str(target)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("int8", 0.08)])
def test_a_dot_product_model_keeps_its_lengths_and_can_leave_its_prompt_out(
    run, minilm, tmp_path, precision, tolerance
):
    pooling = {"pooling_mode": "mean", "include_prompt": False}
    name = changed_copy(minilm, tmp_path / "dot", pooling, similarity_fn_name="dot", prompts={"query": "Find this: "})
    expected = SentenceTransformer(name, device="cpu").encode(TEXTS[:3], prompt_name="query")
    vectors = matrix(run(EncoderSpec(name=name, precision=precision), "encode_queries", TEXTS[:3]))
    assert np.linalg.norm(expected, axis=1).min() > 2
    np.testing.assert_allclose(vectors, expected, atol=tolerance)


def test_pooling_and_similarity_can_be_set(run, minilm):
    model, tokenizer = (
        transformers.AutoModel.from_pretrained(minilm),
        transformers.AutoTokenizer.from_pretrained(minilm),
    )
    first_token = model(**tokenizer(TEXTS[1], return_tensors="pt")).last_hidden_state[:, 0].detach().numpy()
    vectors = matrix(run(EncoderSpec(precision="fp32", pooling="cls"), "encode_passages", TEXTS[1:2]))
    np.testing.assert_allclose(vectors, unit_length(first_token), atol=1e-5)


def test_dprs_two_towers_give_what_transformers_does(run, minilm, tmp_path):
    tokenizer, expected = transformers.AutoTokenizer.from_pretrained(minilm), {}
    config = transformers.DPRConfig(hidden_size=32, num_hidden_layers=2, num_attention_heads=4, intermediate_size=64)
    for seed, (side, kind) in enumerate({"ctx": "DPRContextEncoder", "question": "DPRQuestionEncoder"}.items()):
        torch.manual_seed(seed)
        tower = getattr(transformers, kind)(config).eval()
        tower.save_pretrained(tmp_path / f"dpr-{side}_encoder")
        tokenizer.save_pretrained(tmp_path / f"dpr-{side}_encoder")
        # DPR's own code gives a title and its text as a pair, all of token type 0.
        texts = [tuple(TEXTS[0].split("\n")) if side == "ctx" else TEXTS[0], *TEXTS[1:3]]
        ids = [torch.tensor([tokenizer.backend_tokenizer.encode(*np.atleast_1d(text).tolist()).ids]) for text in texts]
        expected[side] = torch.cat([tower(one).pooler_output for one in ids]).detach().numpy()
    spec = EncoderSpec(name=str(tmp_path / "dpr-ctx_encoder"), precision="fp32")
    np.testing.assert_allclose(matrix(run(spec, "encode_passages", TEXTS[:3])), expected["ctx"], atol=1e-4)
    np.testing.assert_allclose(matrix(run(spec, "encode_queries", TEXTS[:3])), expected["question"], atol=1e-4)


def test_each_side_gets_its_own_prefix(run):
    prefixed = EncoderSpec(query_prefix="query: ", passage_prefix="passage: ")
    vectors = run(prefixed, "encode_queries", ["snow"]) + run(prefixed, "encode_passages", ["snow"])
    assert vectors == [run(EncoderSpec(), "encode_passages", [text])[0] for text in ("query: snow", "passage: snow")]


def test_max_tokens_cuts_the_end(run):
    cut = run(EncoderSpec(max_tokens=4), "encode_passages", ["deep lake in Siberia"])
    assert cut == run(EncoderSpec(), "encode_passages", ["deep lake"])
