"""Whatever can change a result misses the cache and makes another run."""

import json
from dataclasses import replace
from datetime import date

import pytest
from pydantic import BaseModel

from sigmavortex.executors.broker import Broker
from sigmavortex.indexing.named_index import Vectors
from sigmavortex.jobs.job_file import load_job
from sigmavortex.jobs.plan import make_plan
from sigmavortex.locations import BUILTIN
from sigmavortex.models.sources import resolve
from sigmavortex.settings.configuration import MODEL_ROLES, Settings
from sigmavortex.settings.models import EncoderSpec, NliSpec, ParserSpec, ReaderSpec, RerankerSpec
from sigmavortex.settings.plugins import Plugin
from sigmavortex.storage import Location

# Spelt out here, so that no field can be declared harmless unnoticed.
HARMLESS = {"batch_tokens", "replicas", "gpus", "threads", "api_key_env", "concurrency", "timeout", "retries"}
_OTHERS = {"plugins": (Plugin(name="own", stage="own:run"),), "as_of": date(2020, 1, 1), "omit": ("top_p",)}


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
def test_every_field_of_a_model_misses_the_cache_unless_it_is_harmless(model, tmp_path):
    def computed(spec, text="one"):
        broker = Broker(Location.of(tmp_path), lambda _: [lambda method, inputs: (list(inputs), 1.0)])
        return broker.ask(spec, "run", [text]).computed

    assert [computed(model), computed(model), computed(model, "two")] == [1, 0, 1]
    hits = {name for name, other in variations(model) if not computed(other)}
    assert hits == HARMLESS & set(type(model).model_fields)


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_every_setting_makes_another_run():
    plan = make_plan(load_job({"datasets": [{"name": "demo", "limit": 1}], "systems": ["bm25"], "reader": None}))

    def identity(settings):
        return replace(plan, configs=[replace(plan.configs[0], settings=settings)]).identity

    settings = Settings(judge=NliSpec())
    others = dict(variations(settings))
    same = {path for path, other in others.items() if identity(other) == identity(settings)}
    assert len(others) > 100
    assert same == {f"{role}.{name}" for role in MODEL_ROLES for name in HARMLESS} & others.keys()


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_an_index_is_bound_to_every_field_that_shapes_a_passages_vector():
    encoder = EncoderSpec()
    accepted = {name for name, other in variations(encoder) if Vectors.of(other).encoder == Vectors.of(encoder).encoder}
    assert accepted == HARMLESS | {"precision", "query_prefix"}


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
