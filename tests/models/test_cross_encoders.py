import msgpack
import numpy as np
import pytest
import torch
from sentence_transformers import CrossEncoder
from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

from sigmavortex.model_io import Failure
from sigmavortex.models import nli
from sigmavortex.models.int8.deberta import ExportableLayer
from sigmavortex.models.resolving import resolve
from sigmavortex.models.sources import files
from sigmavortex.models.torch.deberta import Deberta, Layer, is_deberta_v3
from sigmavortex.settings.models import NliSpec, RerankerSpec

PREMISE = "Fritz Lang directed Metropolis in Germany in 1927."
PAIRS = [
    (PREMISE, "Metropolis was directed by Fritz Lang."),
    (PREMISE, "Metropolis was made in Brazil."),
    (PREMISE, "Fritz Lang liked apples."),
    (PREMISE, "Who directed Metropolis? Fritz Lang"),
]


def peer(spec):
    return CrossEncoder(str(files.fetch(resolve(spec, on_gpu=False))), device="cpu")


def test_nli_gives_cross_encoders_probability_of_entailment(run):
    reference = peer(NliSpec()).predict(PAIRS, apply_softmax=True)[:, 1]
    scores = run(NliSpec(), "entail", PAIRS)
    assert scores[0] > 0.9 > 0.1 > max(scores[1:3])
    np.testing.assert_allclose(scores, reference, atol=0.03)
    np.testing.assert_allclose(run(NliSpec(precision="fp32"), "entail", PAIRS), reference, atol=1e-4)
    assert msgpack.unpackb(msgpack.packb(scores)) == scores


def test_nli_score_does_not_depend_on_its_batch(run):
    pairs = [(PREMISE, f"Metropolis was made in {country}.") for country in ("Germany", "France", "Spain")]
    assert run(NliSpec(), "entail", pairs) == [run(NliSpec(), "entail", [pair])[0] for pair in pairs]


@pytest.mark.parametrize(
    ("labels", "index"),
    [
        (["contradiction", "entailment", "neutral"], 1),
        (["CONTRADICTION", "NEUTRAL", "ENTAILMENT"], 2),
        (["not_entailment", "entailment"], 1),
    ],
)
def test_label_order_is_read_from_the_model(labels, index):
    assert nli.entailment_label({"id2label": {str(at): label for at, label in enumerate(labels)}}) == index


def test_evidence_past_the_models_limit_counts(run):
    filler = " ".join(f"Mill {number} stands by the river." for number in range(75))
    without, beyond = run(NliSpec(), "entail", [(filler, PAIRS[0][1]), (f"{filler} {PREMISE}", PAIRS[0][1])])
    assert without < 0.4
    assert beyond > 0.8


def test_a_hypothesis_that_leaves_no_room_fails_alone(run):
    failure, empty, score = run(NliSpec(), "entail", [(PREMISE, "word " * 600), ("", "Snow is white."), PAIRS[0]])
    assert isinstance(failure, Failure)
    assert 0 <= empty < score


@pytest.mark.parametrize(("layer", "padding"), [(Layer, 9), (ExportableLayer, 0)])
def test_the_lean_deberta_is_the_same_function(layer, padding):
    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "hidden_size": 32, "pooler_hidden_size": 32, "intermediate_size": 64}
    layout = {"relative_attention": True, "share_att_key": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 16}
    config = DebertaV2Config(num_hidden_layers=3, num_attention_heads=4, initializer_range=0.3, **sizes, **layout)
    model, ids = DebertaV2ForSequenceClassification(config).eval(), torch.randint(1, 50, (2, 70))
    mask = torch.ones_like(ids)
    mask[1, 70 - padding :] = 0
    assert is_deberta_v3(config)
    logits = Deberta(model, layer)(ids, torch.zeros_like(ids), mask)
    torch.testing.assert_close(logits, model(ids, mask).logits, atol=1e-4, rtol=0)


def test_reranker_gives_cross_encoders_logits(run):
    pairs = [("who directed Metropolis", PREMISE), ("who directed Metropolis", "Snow is white. " * 200)]
    scores = run(RerankerSpec(), "rerank", pairs)
    assert scores[0] > 0 > scores[1]
    reference = peer(RerankerSpec()).predict(pairs)
    np.testing.assert_allclose(scores, reference, atol=0.15)
    np.testing.assert_allclose(run(RerankerSpec(precision="fp32"), "rerank", pairs), reference, atol=1e-4)
