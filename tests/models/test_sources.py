import json

import pytest

from sigmavortex.errors import InputError
from sigmavortex.models import sources
from sigmavortex.models.local_store import made_once
from sigmavortex.settings.models import EncoderSpec, NliSpec, ParserSpec, ReaderSpec, RerankerSpec

MINILM = EncoderSpec().name


def folder_with(folder, **config):
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)


def test_resolving_pins_the_revision_and_is_idempotent():
    spec = sources.resolve(EncoderSpec(name="all-MiniLM-L6-v2"), on_gpu=False)
    assert (spec.name, len(spec.revision), spec.served) == (MINILM, 40, False)
    assert sources.resolve(spec, on_gpu=False) == spec


@pytest.mark.parametrize(
    ("spec", "on_gpu", "precision"),
    [
        (EncoderSpec(), False, "int8"),
        (EncoderSpec(), True, "fp16"),
        (EncoderSpec(gpus=0), True, "int8"),
        (EncoderSpec(precision="fp32"), True, "fp32"),
        (ReaderSpec(), False, "int8"),
        (ReaderSpec(), True, "bf16"),
        (ReaderSpec(name="HuggingFaceTB/SmolLM2-135M-Instruct"), False, "fp32"),
    ],
)
def test_precision_suits_the_device(spec, on_gpu, precision):
    assert sources.resolve(spec, on_gpu).precision == precision


def test_prefixes_are_the_models_own_unless_given(tmp_path):
    def prefixes(**settings):
        spec = sources.resolve(EncoderSpec(**settings), on_gpu=False)
        return spec.query_prefix, spec.passage_prefix

    (tmp_path / "config_sentence_transformers.json").write_text('{"prompts": {"query": "q: ", "document": "d: "}}')
    assert prefixes() == ("", "")
    assert prefixes(name="intfloat/e5-small-v2") == ("query: ", "passage: ")
    assert prefixes(name="intfloat/e5-small-v2", query_prefix="") == ("", "passage: ")
    assert prefixes(name=folder_with(tmp_path)) == ("q: ", "d: ")


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (EncoderSpec(name="sentence-transformers/all-MiniLM-L6-v2-misspelt"), "Cannot get the encoder"),
        (ReaderSpec(name="./no/such/folder"), "it is not a folder"),
        (ParserSpec(name="en_core_web_misspelt"), "neither an installed spaCy pipeline"),
        (NliSpec(name=MINILM), "not an NLI model"),
        (RerankerSpec(name=MINILM), "not a cross-encoder"),
        (ReaderSpec(name=MINILM), "does not generate text"),
    ],
)
def test_an_unknown_or_unfit_model_names_the_cause(spec, cause):
    with pytest.raises(InputError, match=cause):
        sources.resolve(spec, on_gpu=False)


def test_a_folder_changes_its_key_with_its_content(tmp_path):
    spec = EncoderSpec(name=folder_with(tmp_path))
    before = sources.resolve(spec, on_gpu=False).key
    (tmp_path / "model.safetensors").write_bytes(b"other weights")
    assert sources.resolve(spec, on_gpu=False).key != before


def test_a_decoders_prompt_leaves_room_for_the_answer(tmp_path):
    name = folder_with(tmp_path, architectures=["GPT2LMHeadModel"], n_positions=1024)
    assert sources.resolve(ReaderSpec(name=name), on_gpu=False).max_input_tokens == 1004


def test_a_failed_conversion_is_announced_and_names_the_way_out(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SIGMAVORTEX_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("sys.executable", "false")
    with pytest.raises(InputError, match=r"encoder\.precision to fp32"):
        sources.prepare(sources.resolve(EncoderSpec(), on_gpu=False))
    assert "Converting the encoder" in capsys.readouterr().err
    assert not list((tmp_path / "home").glob("models/encoder*"))


def test_a_folder_is_made_once(tmp_path, monkeypatch):
    monkeypatch.setenv("SIGMAVORTEX_HOME", str(tmp_path))
    for text in ("first", "second"):
        folder = made_once("model", lambda target, text=text: (target / "file").write_text(text))
    assert (folder / "file").read_text() == "first"
