import json
import shutil

import pytest

from sigmavortex.errors import InputError
from sigmavortex.models import resolving
from sigmavortex.models.sources import files
from sigmavortex.models.sources.local_store import made_once
from sigmavortex.settings.models import EncoderSpec, NliSpec, ParserSpec, ReaderSpec, RerankerSpec

MINILM = EncoderSpec().name


def folder_with(folder, **config):
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)


def test_resolving_pins_the_revision_and_is_idempotent():
    spec = resolving.resolve(EncoderSpec(name="all-MiniLM-L6-v2"), on_gpu=False)
    assert (spec.name, len(spec.revision), spec.served) == (MINILM, 40, False)
    assert resolving.resolve(spec, on_gpu=False) == spec


@pytest.mark.parametrize(
    ("spec", "on_gpu", "precision"),
    [
        (EncoderSpec(), False, "int8"),
        (EncoderSpec(), True, "fp16"),
        (ReaderSpec(temperature=0.7), False, "fp32"),
        (EncoderSpec(precision="fp32"), True, "fp32"),
        (ReaderSpec(), False, "int8"),
        (ReaderSpec(), True, "bf16"),
        (ReaderSpec(name="HuggingFaceTB/SmolLM2-135M-Instruct"), False, "fp32"),
    ],
)
def test_precision_suits_the_device(spec, on_gpu, precision):
    assert resolving.resolve(spec, on_gpu).precision == precision


def test_prefixes_are_the_models_own_unless_given(tmp_path):
    def prefixes(**settings):
        spec = resolving.resolve(EncoderSpec(**settings), on_gpu=False)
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
        resolving.resolve(spec, on_gpu=False)


def test_a_folder_changes_its_key_with_its_content(tmp_path):
    spec = EncoderSpec(name=folder_with(tmp_path))
    before = resolving.resolve(spec, on_gpu=False).key
    (tmp_path / "model.safetensors").write_bytes(b"other weights")
    assert resolving.resolve(spec, on_gpu=False).key != before


def test_a_decoders_prompt_leaves_room_for_the_answer(tmp_path):
    name = folder_with(tmp_path, architectures=["GPT2LMHeadModel"], n_positions=1024)
    assert resolving.resolve(ReaderSpec(name=name), on_gpu=False).max_input_tokens == 1004


def test_a_failed_conversion_is_announced_and_names_the_way_out(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SIGMAVORTEX_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("sys.executable", "false")
    with pytest.raises(InputError, match=r"encoder\.precision=fp32"):
        resolving.prepare(resolving.resolve(EncoderSpec(), on_gpu=False))
    assert "Converting and checking the encoder" in capsys.readouterr().err
    assert not list((tmp_path / "home").glob("models/encoder*"))


def test_a_t5_encoder_gets_bf16_on_a_gpu(tmp_path):
    assert resolving.resolve(EncoderSpec(name=folder_with(tmp_path, model_type="t5")), on_gpu=True).precision == "bf16"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("contriever-msmarco", {"similarity": "dot", "query_prefix": ""}),
        ("nomic-embed-text-v1.5", {"similarity": "cosine", "passage_prefix": "search_document: "}),
    ],
)
def test_a_family_is_known_by_its_name(tmp_path, name, expected):
    (tmp_path / name).mkdir()
    spec = resolving.resolve(EncoderSpec(name=folder_with(tmp_path / name)), on_gpu=False)
    assert spec.model_dump(include=set(expected)) == expected


def test_a_local_model_that_reasons_gets_room_for_it(tmp_path):
    name = folder_with(tmp_path, architectures=["Qwen3ForCausalLM"], max_position_embeddings=32_768)
    (tmp_path / "chat_template.jinja").write_text("{% if enable_thinking %}<think>{% endif %}")
    thinking = resolving.resolve(ReaderSpec(name=name), on_gpu=False)
    assert (thinking.reasoning_tokens, thinking.max_input_tokens) == (4096, 32_768 - 4096 - 20)
    off = ReaderSpec(name=name, extra_body={"chat_template_kwargs": {"enable_thinking": False}})
    assert resolving.resolve(off, on_gpu=False).reasoning_tokens == 0


def test_weights_that_another_program_cached_get_their_pooling_files(tmp_path, monkeypatch):
    resolved = resolving.resolve(EncoderSpec(), on_gpu=False)
    repository = files.fetch(resolved).parents[1]
    unwanted = shutil.ignore_patterns("modules.json", "1_Pooling", "sentence_bert_config.json", "blobs")
    copy = shutil.copytree(repository, tmp_path / repository.name, ignore=unwanted)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    folder = files.fetch(resolving.resolve(EncoderSpec(), on_gpu=False))
    assert folder.is_relative_to(copy)
    assert all(
        (folder / name).exists() for name in ("modules.json", "1_Pooling/config.json", "sentence_bert_config.json")
    )


def test_a_killed_conversions_scratch_folder_goes_with_the_next(tmp_path, monkeypatch):
    monkeypatch.setenv("SIGMAVORTEX_HOME", str(tmp_path))
    (tmp_path / "models" / ".model.scratch" / "killed").mkdir(parents=True)
    made_once("model", lambda target: None)
    assert [folder.name for folder in (tmp_path / "models").iterdir() if folder.is_dir()] == ["model"]


def test_a_folder_is_made_once(tmp_path, monkeypatch):
    monkeypatch.setenv("SIGMAVORTEX_HOME", str(tmp_path))
    for text in ("first", "second"):
        folder = made_once("model", lambda target, text=text: (target / "file").write_text(text))
    assert (folder / "file").read_text() == "first"
