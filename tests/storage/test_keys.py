"""Whatever can change a result misses the cache and makes another run."""

import ast
import json
import shutil
from dataclasses import replace
from datetime import date
from importlib.util import find_spec

import pytest
from pydantic import BaseModel

from sigmavortex import source_code
from sigmavortex.hashing import fingerprint
from sigmavortex.index.parts import postings_part
from sigmavortex.indexing.named_index import StoredModel
from sigmavortex.jobs.configs import expand
from sigmavortex.jobs.job_file import load_job
from sigmavortex.jobs.plan import make_plan
from sigmavortex.locations import BUILTIN, PACKAGE
from sigmavortex.models.resolving import resolve
from sigmavortex.runtime.block import read_request
from sigmavortex.settings.configuration import MODEL_ROLES, Settings
from sigmavortex.settings.models import (
    EncoderSpec,
    GraderSpec,
    NliSpec,
    OwnRetrieverSpec,
    ParserSpec,
    ReaderSpec,
    RerankerSpec,
    SearchServerSpec,
)
from sigmavortex.settings.outside import Outside
from sigmavortex.settings.plugins import Plugin
from stub_server import completion

# Spelt out here, so that no field can be declared harmless unnoticed.
HARMLESS = {"role", "batch_tokens", "replicas", "gpus", "threads", "allow_cut", "api_key_env", "concurrency", "timeout"}
HARMLESS |= {"retries", "max_wait", "input_price", "output_price", "device"}
# These only check a server. What it says of its model reaches the key as `description`.
HARMLESS |= {"check_model", "replies_as", "test_vector", "unreachable", "builds"}
_OTHERS = {
    "plugins": (Plugin(name="own", stage="own:run"),),
    "as_of": date(2020, 1, 1),
    "profile": "calibrated",
    "outside": Outside(path="run.trec", digest="", takes_rankings=True, takes_answers=False),
    "omit": ("top_p",),
    "stop": ("x",),
    "extra_body": {"x": 1},
    "base_url": "http://127.0.0.1/v1",
}


def changed(group, name):
    value = getattr(group, name)
    other = _OTHERS.get(name) or (not value if isinstance(value, bool) else value + type(value)(1) if value else 1)
    return group.model_copy(update={name: other})


def variations(group, prefix=""):
    """The group with each field in turn changed, however deep it lies."""
    for name in type(group).model_fields:
        if isinstance(value := getattr(group, name), BaseModel) and name != "plugin":
            for path, inner in variations(value, f"{prefix}{name}."):
                yield path, group.model_copy(update={name: inner})
        elif name != "plugin":
            yield prefix + name, changed(group, name)


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize("model", [EncoderSpec(), ParserSpec(), ReaderSpec(), NliSpec(), RerankerSpec()], ids=type)
def test_every_field_of_a_model_misses_the_cache_unless_it_is_harmless(model):
    def cached_under(spec):
        return spec.key, isinstance(spec, ReaderSpec) and read_request(spec, [], None, spec.stop)

    hits = {name for name, other in variations(model) if cached_under(other) == cached_under(model)}
    assert hits == HARMLESS & set(type(model).model_fields)


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_every_setting_makes_another_run():
    plan = make_plan(load_job({"datasets": [{"name": "demo", "limit": 1}], "systems": ["bm25"], "reader": None}))

    def identity(settings):
        return replace(plan, configs=[replace(plan.configs[0], settings=settings)]).identity

    own = OwnRetrieverSpec(name="own", plugin=Plugin(name="own", retriever="own:Own"))
    settings = Settings(grader=GraderSpec(), search_server=SearchServerSpec(name="server"), own_retriever=own)
    others = dict(variations(settings))
    same = {path for path, other in others.items() if identity(other) == identity(settings)}
    assert len(others) > 100
    prices = {"reader.input_price", "reader.output_price"}  # they decide `cost_usd`
    assert same == {f"{role}.{name}" for role in MODEL_ROLES for name in HARMLESS} & others.keys() - prices


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_an_index_is_bound_to_every_field_that_shapes_a_passages_vector():
    encoder = EncoderSpec(revision="main")
    accepted = {name for name, other in variations(encoder) if StoredModel.of(other).is_meant_for(encoder)}
    of_questions = {"query_prefix", "query_encoder", "query_revision"}
    compared_on_a_sample = {"precision", "engine", "code", "base_url", "description", "extra_body", "dimension"}
    assert accepted == HARMLESS - {"allow_cut", "builds"} | of_questions | compared_on_a_sample


def test_edited_data_is_another_run_and_only_the_edit_is_computed(run_job, tmp_path):
    records = list(map(json.loads, (BUILTIN / "datasets" / "demo.jsonl").read_text().splitlines()[:2]))

    def run():
        (tmp_path / "own.json").write_text(json.dumps(records))
        found = run_job(datasets=[{"path": tmp_path / "own.json"}], systems=["naive"])
        identities.add(found.info["identity"])
        return found, sum(calls["computed"] for calls in found.info["calls"].values())

    identities = set()
    run()
    assert (run()[1], len(identities)) == (0, 1)
    records[0]["question"] = "Where are quinces grown?"
    assert run()[1] == 1
    records[0]["paragraphs"][0] |= {"title": "Quince", "text": "Quinces are grown in Turkey."}
    edited, computed = run()
    assert (computed, edited.titles[edited.read("queries")["ranked_ids"][0][0]]) == (1, "Quince")
    records[0]["answers"] = ["Turkey"]
    edited, computed = run()
    assert (computed, edited.read("queries")["answer_in_context"][0], len(identities)) == (0, 1, 4)


def test_new_weights_in_a_models_folder_are_another_revision(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    keys = set()
    for weights in (b"first", b"other", b"first"):
        (tmp_path / "model.safetensors").write_bytes(weights)
        keys.add(resolve(EncoderSpec(name=str(tmp_path)), on_gpu=False).key)
    assert len(keys) == 2


def test_a_default_that_is_spelt_out_is_the_same_configuration():
    def config_id(**parameters):
        return expand(load_job({"datasets": ["demo"], "systems": ["paper"], "set": parameters}))[0][0].id

    defaults = {"citations": False, "hybrid.k": 60, "expand.k": 2.0, "staleness.enabled": False}
    assert config_id(**defaults) == config_id() != config_id(citations=True)


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Edits a copy of the source, which the keys are then made from."""

    def forget():
        for function in (source_code.source_key, source_code.package_key, source_code._read):
            function.cache_clear()

    def edit(file, addition):
        with (tmp_path / "source" / file).open("a") as opened:
            opened.write(addition)
        forget()

    shutil.copytree(PACKAGE, tmp_path / "source", ignore=shutil.ignore_patterns("__pycache__", "*.json"))
    monkeypatch.setattr(source_code, "PACKAGE", tmp_path / "source")
    yield edit
    forget()


def test_a_change_to_the_link_fields_makes_their_postings_the_findings_and_the_run_anew(scripted, edit):
    def made():
        run = scripted.run(systems=["calibrated"], reader=None, set={"sigma": False})
        stored = (
            len(list(scripted.folder.glob(pattern))) for pattern in ("*/indices/*/postings-*", "*/*/findings-*/*")
        )
        return run.info["identity"], *stored

    first = made()
    assert made() == first
    edit("index/lexical/link_fields.py", "\nMOST_WORDS = 50\n")
    assert [one != other for one, other in zip(made(), first, strict=True)] == [True] * 3


def keys_of_models():
    specs = {
        "int8 encoder": EncoderSpec(),
        "fp32 encoder": EncoderSpec(precision="fp32"),
        "reader": ReaderSpec(),
        "parser": ParserSpec(),
    }
    keys = {name: resolve(spec, on_gpu=False).key for name, spec in specs.items()}
    return keys | {"terms": postings_part("terms").name}


ENCODERS = {"int8 encoder", "fp32 encoder"}
# A file, what is added to it, and what is then made again.
EDITS = [
    ("models/int8/linear.py", "# A comment.", set()),
    ("models/encoder.py", "def dimension(spec): return 7", set()),
    ("model_io.py", "UNRELATED = 1", set()),
    ("results/summary.py", "def write_summary(run): pass", set()),
    ("models/generation.py", "class Continuation: pass", {"reader"}),
    ("models/int8/linear.py", "_LIMIT = 63", {"int8 encoder"}),
    ("models/torch/network.py", "torch.set_float32_matmul_precision('medium')", {"fp32 encoder"}),
    ("model_io.py", "def unit_length(vectors): return vectors", ENCODERS),
    ("model_io.py", "from math import fabs as unit_length", ENCODERS),
    ("records.py", "Passage.content = property(lambda self: self.text)", {*ENCODERS, "parser", "terms"}),
]


def test_no_key_is_made_from_a_module_that_has_moved():
    assert all(find_spec(f"sigmavortex.{name}") for name in source_code._NOT_FOLLOWED)
    with pytest.raises(FileNotFoundError):
        source_code.source_key("sigmavortex.index.fields")


def test_a_key_follows_the_code_that_can_be_reached_and_no_other(edit):
    keys = keys_of_models()
    for file, addition, expected in EDITS:
        edit(file, f"\n{addition}\n")
        before, keys = keys, keys_of_models()
        assert {name for name in keys if keys[name] != before[name]} == expected, addition


@pytest.mark.parametrize(
    ("library", "expected"),
    [
        ("onnxruntime", {"int8 encoder"}),
        ("ctranslate2", {"reader"}),
        ("torch", {*ENCODERS, "reader"}),  # it also converts the int8 models
        ("spacy", {"parser"}),
        ("Stemmer", {"terms"}),
        ("lightgbm", set()),
    ],
)
def test_a_key_follows_the_libraries_that_its_code_uses_and_no_other(edit, monkeypatch, library, expected):
    before, installed = keys_of_models(), source_code.library_version
    assert installed(library)
    monkeypatch.setattr(source_code, "library_version", lambda name: "99" if name == library else installed(name))
    edit("__init__.py", "")
    assert {name for name, key in keys_of_models().items() if key != before[name]} == expected


def test_a_key_outlasts_a_move_to_another_file_and_a_new_error_message(edit):
    def run(message):
        return f"def run(x):\n    if x:\n        raise ValueError({message!r})\n    return double(x)\n"

    edit("first.py", f"def double(x): return 2 * x\n{run('No.')}")
    edit("helpers.py", "def double(x): return 2 * x\ndef half(x): return x / 2\n")
    edit("second.py", f"from sigmavortex.helpers import double, half\n{run('Not so.')}")
    edit("third.py", f"from sigmavortex.helpers import half as double\n{run('No.')}")
    first, second, third = (source_code.source_key(f"sigmavortex.{name}:run") for name in ("first", "second", "third"))
    assert first == second != third


def test_the_dump_of_code_is_the_same_in_every_version_of_python():
    code = ast.parse("class A:\n    def f(self, *, n=0): return f'{n!r:>{n}}é', u'x'")
    assert fingerprint(source_code.portable_dump(code))[:8] == "3086b3bf"


def test_a_setting_for_questions_encodes_no_passage_again(scripted):
    scripted.run(systems=["naive"], reader=None)
    scripted.calls.clear()
    scripted.run(systems=["naive"], reader=None, set={"encoder.query_prefix": "query: "})
    assert {method for method, _ in scripted.calls} == {"encode_queries"}
    scripted.run(systems=["naive"], reader=None, set={"encoder.passage_prefix": "passage: "})
    assert scripted.inputs("encode_passages")


def test_only_another_model_behind_an_address_misses_the_cache(scripted, stub):
    served = {"encoder": 1.0, "noise": 0.0, "reader": "first", "root": "weights/first"}

    def reply(path, body):
        if path.endswith("models"):
            return 200, {"data": [{"id": "tiny", "root": served["root"], "created": len(stub.requests)}]}, {}
        if path.endswith("embeddings"):
            vectors = [[len(text) % 7 + served["noise"], served["encoder"], 3.0] for text in body["input"]]
            return 200, {"data": [{"index": at, "embedding": each} for at, each in enumerate(vectors)]}, {}
        return completion("Veyra", model=served["reader"])

    def computed(**changes):
        served.update(changes)
        model = {"name": "tiny", "base_url": stub.url}
        systems = [{"name": "naive", "set": {"reader": None}}, "closed_book"]
        run = scripted.run(datasets=[{"name": "demo", "limit": 2}], systems=systems, encoder=model, reader=model)
        return {label.split()[0] for label, calls in run.record.calls.items() if calls.computed}

    stub.fault = reply
    assert computed() == {"encoder", "reader"}
    assert computed() == computed(noise=0.05) == set()
    assert computed(encoder=-4.0) == {"encoder"}
    assert computed(reader="second") == {"reader"}
    assert computed(root="weights/second") == {"reader"}  # the encoder shows by its vectors that it is the same
