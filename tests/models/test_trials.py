"""Engines that are broken on purpose, and models that the stock library would load as something else."""

import json
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
import transformers
from sentence_transformers import CrossEncoder

from sigmavortex.chat.messages import ReadRequest, from_user
from sigmavortex.errors import InputError
from sigmavortex.models import engines, resolving, trial
from sigmavortex.models.int8.store import converted
from sigmavortex.models.sources import files
from sigmavortex.models.torch import bert
from sigmavortex.settings.models import EncoderSpec, NliSpec, ReaderSpec, RerankerSpec

CHAT = ReaderSpec(name="HuggingFaceTB/SmolLM2-135M-Instruct")
TINY = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}


def folder_of(spec):
    return files.fetch(resolving.resolve(spec, on_gpu=False))


def encoder_in(run):
    (encoder,) = (model for label, model in run.info["models"].items() if label.startswith("encoder"))
    return encoder


def test_a_broken_int8_model_falls_back_says_so_and_stores_nothing_under_its_key(run_job, tmp_path, monkeypatch):
    sound = resolving.resolve(EncoderSpec(max_tokens=99), on_gpu=False)
    source = converted(sound)
    monkeypatch.setenv("SIGMAVORTEX_HOME", str(tmp_path))
    copy = shutil.copytree(source, tmp_path / "models" / source.name)
    model = onnx.load(copy / "model.onnx")
    weights = next(tensor for tensor in model.graph.initializer if tensor.data_type == onnx.TensorProto.INT8)
    weights.raw_data = weights.raw_data[::-1]
    onnx.save(model, copy / "model.onnx")

    run = run_job(systems=["naive"], encoder={"max_tokens": 99})
    (note,) = (note for note in run.info["notes"] if "failed in int8" in note)
    assert "It runs in fp32 on the CPU" in note
    assert (encoder_in(run)["precision"], run.read("queries")["recall_at_5"].mean() > 0.9) == ("fp32", True)
    assert not list(tmp_path.parent.rglob(f"encoder-{sound.key[:24]}"))
    assert not engines.trial_record(sound).exists()


def attending_across_texts(packed, query, key, value, heads):
    return bert.attend(query, key, value, heads)


def without_a_kernel(*_):
    raise torch.AcceleratorError("CUDA error: no kernel image is available for execution on the device")


def overflowing(packed, query, key, value, heads):
    return value * np.nan


@pytest.mark.parametrize(
    ("attention", "reason"), [(attending_across_texts, "off by"), (without_a_kernel, "no kernel"), (overflowing, "nan")]
)
def test_a_broken_torch_engine_is_never_given_out(attention, reason, tmp_path, monkeypatch):
    spec = resolving.resolve(EncoderSpec(precision="fp32"), on_gpu=False)
    monkeypatch.setenv("SIGMAVORTEX_HOME", str(tmp_path))
    monkeypatch.setattr(bert, "_attend_packed", attention)
    with pytest.raises(engines.EngineFault, match=f"{reason}.*encoder.engine=stock"):
        engines.load_engine(spec, 1)
    stock = engines.load_engine(spec.model_copy(update=engines.safer(spec)), 1)
    assert np.isfinite(stock(stock.tokenizer.encode_batch(["Snow is white.", "So is milk."]))).all()


def test_an_engine_that_crashes_gives_way_to_the_stock_library(run_job, tmp_path, monkeypatch):
    monkeypatch.setenv("SIGMAVORTEX_HOME", str(tmp_path))
    crashing = SimpleNamespace(run=lambda command, **_: subprocess.CompletedProcess(command, -4, b"", b""))
    monkeypatch.setattr(engines, "subprocess", crashing)
    run = run_job(systems=["naive"], encoder={"max_tokens": 98})
    assert (encoder_in(run)["precision"], encoder_in(run)["engine"]) == ("fp32", "stock")
    assert any("status -4" in note and "with the stock library" in note for note in run.info["notes"])


def test_a_trial_that_was_passed_is_not_held_again_unless_the_processor_is_another(monkeypatch):
    spec = resolving.resolve(EncoderSpec(precision="fp32"), on_gpu=False)
    engines.load_engine(spec, 1)
    monkeypatch.setattr(trial, "tried", lambda *_: "tried again")
    assert engines.load_engine(spec, 1) != "tried again"
    monkeypatch.setattr(engines, "processor_features", lambda: ["SSE"])
    assert engines.load_engine(spec, 1) == "tried again"


@pytest.mark.parametrize(
    ("model_type", "own_classes", "is_refused"),
    [
        ("bert", {"AutoConfig": "jinaai/x--configuration_bert.JinaBertConfig"}, True),
        ("qwen2", {"AutoModel": "modeling_qwen.Qwen2Model"}, True),
        ("new", {"AutoConfig": "configuration.NewConfig"}, True),
        ("phi3", {"AutoConfig": "configuration_phi3.Phi3Config"}, False),
    ],
)
def test_remote_code_is_refused_unless_it_has_been_ported(tmp_path, model_type, own_classes, is_refused):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type, "auto_map": own_classes}))
    if is_refused:
        with pytest.raises(InputError, match="code from its own repository"):
            resolving.resolve(EncoderSpec(name=str(tmp_path)), on_gpu=False)
    else:
        assert resolving.resolve(EncoderSpec(name=str(tmp_path)), on_gpu=False).revision


@pytest.mark.parametrize("kind", [EncoderSpec, NliSpec])
def test_weights_that_a_checkpoint_lacks_are_never_made_up(tmp_path, kind):
    config = transformers.BertConfig(**TINY, id2label={0: "entailment", 1: "other"})
    transformers.BertForSequenceClassification(config).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(folder_of(EncoderSpec())).save_pretrained(tmp_path)
    config.num_hidden_layers = 3
    config.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="lacks 16 of the weights"):
        resolving.load(resolving.resolve(kind(name=str(tmp_path), precision="fp32"), on_gpu=False), 1)


def test_a_chat_model_that_can_also_see_images_reads(run, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder_of(CHAT))
    text = TINY | {"model_type": "mistral", "vocab_size": len(tokenizer), "num_key_value_heads": 2}
    config = transformers.Mistral3Config(text_config=text, vision_config=TINY | {"model_type": "pixtral"})
    model = transformers.Mistral3ForConditionalGeneration(config).eval()
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    [reply] = run(ReaderSpec(name=str(tmp_path)), "read", [ReadRequest([from_user("Hello")], 3)])
    prompt = tokenizer.apply_chat_template([{"role": "user", "content": "Hello"}], add_generation_prompt=True)
    expected = model.generate(torch.tensor([prompt["input_ids"]]), max_new_tokens=3, do_sample=False)
    assert reply.text == tokenizer.decode(expected[0, -3:])


def test_a_reranker_that_is_a_language_model_gives_cross_encoders_logits(run, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder_of(CHAT))
    tokenizer.chat_template = "{% for turn in messages %}{{ turn.role }}: {{ turn.content }}\n{% endfor %}Fits?"
    config = transformers.Qwen3Config(**TINY, vocab_size=len(tokenizer), num_key_value_heads=2, initializer_range=0.3)
    transformers.Qwen3ForCausalLM(config).save_pretrained(tmp_path / "chat")
    tokenizer.save_pretrained(tmp_path / "chat")
    (peer := CrossEncoder(str(tmp_path / "chat"), device="cpu")).save_pretrained(str(tmp_path / "reranker"))
    pairs = [("Who?", "Fritz Lang."), ("Where does the river flow?", "North, past farms and mills.")]
    expected = [peer.predict([pair], activation_fn=torch.nn.Identity())[0] for pair in pairs]
    np.testing.assert_allclose(run(RerankerSpec(name=str(tmp_path / "reranker")), "rerank", pairs), expected, atol=1e-4)
    with pytest.raises(InputError, match="not a cross-encoder"):
        resolving.resolve(RerankerSpec(name=str(tmp_path / "chat")), on_gpu=False)
