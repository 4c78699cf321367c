"""Whatever can change a result misses the cache and makes another run."""

import json
import shutil
from dataclasses import replace
from datetime import date

import pytest
from pydantic import BaseModel

from sigmavortex import source_code
from sigmavortex.indexing.named_index import Stored
from sigmavortex.jobs.configs import expand
from sigmavortex.jobs.job_file import load_job
from sigmavortex.jobs.plan import make_plan
from sigmavortex.locations import BUILTIN, PACKAGE
from sigmavortex.models.resolving import resolve
from sigmavortex.settings.configuration import MODEL_ROLES, Settings
from sigmavortex.settings.models import EncoderSpec, NliSpec, ParserSpec, ReaderSpec, RerankerSpec
from sigmavortex.settings.outside import Outside
from sigmavortex.settings.plugins import Plugin
from sigmavortex.stages.block import read_request

# Spelt out here, so that no field can be declared harmless unnoticed.
HARMLESS = {"role", "batch_tokens", "replicas", "gpus", "threads", "allow_cut", "api_key_env", "concurrency", "timeout"}
HARMLESS |= {"retries", "max_wait", "input_price", "output_price", "device"}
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
        if isinstance(value := getattr(group, name), BaseModel):
            for path, inner in variations(value, f"{prefix}{name}."):
                yield path, group.model_copy(update={name: inner})
        else:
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

    settings = Settings(grader=ReaderSpec())
    others = dict(variations(settings))
    same = {path for path, other in others.items() if identity(other) == identity(settings)}
    assert len(others) > 100
    assert same == {f"{role}.{name}" for role in MODEL_ROLES for name in HARMLESS} & others.keys()


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_an_index_is_bound_to_every_field_that_shapes_a_passages_vector():
    encoder = EncoderSpec(revision="main")
    accepted = {name for name, other in variations(encoder) if Stored.of(other).is_meant_for(encoder)}
    of_questions = {"query_prefix", "query_encoder", "query_revision"}
    compared_on_a_sample = {"precision", "engine", "code", "base_url", "description", "extra_body", "dimension"}
    assert accepted == HARMLESS - {"allow_cut"} | of_questions | compared_on_a_sample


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
    edit("index/link_fields.py", "\n_LONGEST_NAME = 5\n")
    assert [one != other for one, other in zip(made(), first, strict=True)] == [True] * 3


def test_a_models_key_follows_the_code_that_runs_it_and_no_other(edit):
    def key():
        return resolve(EncoderSpec(), on_gpu=False).key

    first = key()
    edit("models/int8/linear.py", "\n# A comment.\n")
    edit("models/torch/generator.py", "\nUNRELATED = 1\n")
    assert key() == first
    edit("models/int8/linear.py", "\n_LIMIT = 63\n")
    assert key() != first
