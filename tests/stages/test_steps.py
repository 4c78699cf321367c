"""What a step may read, what it may write, and that sharing between configurations never shows."""

from datetime import date
from typing import Literal, get_args, get_origin

import numpy as np
import pandas as pd
import pytest
from drivers import untimed
from pydantic import BaseModel

from sigmavortex.errors import InputError
from sigmavortex.locations import BUILTIN
from sigmavortex.records import Question
from sigmavortex.results.stored import schemas
from sigmavortex.running.tables import as_table
from sigmavortex.runtime.memo import Memo
from sigmavortex.runtime.step import step
from sigmavortex.settings.configuration import MODEL_ROLES, Settings
from sigmavortex.stages.paper.profile import PaperProfile

FEW = [{"name": "demo", "limit": 2}]


@pytest.fixture
def with_step(scripted, monkeypatch):
    """Runs `naive` with one more step."""

    def run(function, reads=()):
        monkeypatch.setattr(PaperProfile, "choosing", (*PaperProfile.choosing, step("extra", reads)(function)))
        return scripted.run(datasets=FEW, systems=["naive"], reader=None, variants=["gold_removed"])

    return run


def test_reading_a_setting_that_is_not_declared_raises(with_step):
    with pytest.raises(LookupError, match=r"'extra' reads `sdc\.tau`"):
        with_step(lambda block, pool, settings: settings.sdc.delta and settings.sdc.tau, ["sdc.delta"])


def test_no_label_can_be_reached_from_what_a_step_is_given(with_step):
    def reachable(value, depth):
        yield value
        inner = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
        for member in [*inner, *getattr(value, "__dict__", {}).values()] if depth else []:
            yield from reachable(member, depth - 1)

    seen = []
    with_step(lambda *given: seen.extend(reachable(given, 5)) or given[1])
    assert len(seen) > 100
    assert not [value for value in seen if isinstance(value, Question)]


@pytest.mark.parametrize(
    "change", [lambda pool: pool.with_facts(sigam=np.zeros(2)), lambda pool: pool.with_scores(sigam=pool.rows)]
)
def test_a_fact_or_score_that_is_not_declared_raises(with_step, change):
    with pytest.raises(LookupError, match="`sigam` is not declared"):
        with_step(lambda block, pool, settings: change(pool))


@pytest.mark.parametrize("values", [np.array([1.9]), np.array([1.9], object), [1.9]])
def test_a_fraction_is_never_stored_as_a_count(values):
    with pytest.raises(ValueError, match="truncated"):
        as_table({"attempts": values}, schemas.QUERIES, 1)


def other_values(group, prefix=""):
    """For each parameter, a value that differs much from its own."""
    for name, field in type(group).model_fields.items():
        value, path = getattr(group, name), prefix + name
        if path in OTHER_VALUES:
            yield path, OTHER_VALUES[path]
        elif isinstance(value, BaseModel) and name not in MODEL_ROLES:
            yield from other_values(value, f"{path}.")
        elif isinstance(value, bool):
            yield path, not value
        elif isinstance(value, int | float):
            yield path, max(value // 3, 1) + (value == 1) if isinstance(value, int) else value / 3 or 0.5
        elif get_origin(field.annotation) is Literal:
            yield from ((path, other) for other in get_args(field.annotation) if other != value)
        else:
            assert path in {*NOT_SWEPT, *MODEL_ROLES}, f"Give {path} a value to be swept to."


NOT_SWEPT = {
    "outside",
    "chunk_words",
    "plugins",
    "calibrated.weights",
    "calibrated.contents",
    "calibrated.null_from",
    "search.factory",
}
OTHER_VALUES = {
    "domain": "legal",
    "ccb.max_slots": 1,
    "staleness.as_of": date(2030, 1, 1),
    "citations.instruction": "Cite.",
    "prompt.system": "Be Brief Now.",
    "prompt.with_context": "{question} {context}",
    "prompt.closed_book": "One Two Three {question}",
    "prompt.passage": "{text}",
    "prompt.separator": " And ",
    "prompt.extract": r"^\w+",
    "prompt.support": "{context} So {answer}",
    "prompt.refusal": "[A-M].*",
    **{f"{agent}.temperature": 0.5 for agent in ("search_r1", "search_agent")},
    **{f"{agent}.prompt": "One Two Three {question}" for agent in ("search_r1", "search_agent")},
    "search_r1.reminder": "Once More.",
    "prompt.grading": "{gold} Or {answer}",
}
SYSTEMS = sorted(path.stem for path in (BUILTIN / "stages").glob("*.yaml"))
MODEL_POINTS = {"reader.max_input_tokens": 60, "reader.stop": " ", "encoder.max_tokens": 9, "judge": "other"}


def points_for(system):
    """A method's parameters are swept where it is on, and all others under both profiles."""
    groups = {name for name in SYSTEMS if name in Settings.model_fields} - {"calibrated"}
    for path, value in [*other_values(Settings()), *MODEL_POINTS.items()]:
        group = path.partition(".")[0]
        if system in ("paper", "calibrated"):
            refused = (
                {"retriever", "rerank", "expand", "domain"}
                if system == "calibrated"
                else {"calibrated", "answer_check"}
            )
            if group not in {*groups, *refused, "profile", "staleness"}:
                yield {path: value}
        elif group in (system, "prompt", "reader", "rfg"):
            yield {path: value}


@pytest.mark.parametrize(
    "system",
    ["paper", "calibrated", *(name for name in SYSTEMS if name in Settings.model_fields and name != "calibrated")],
)
def test_a_sweep_of_every_parameter_equals_its_points_alone(scripted, monkeypatch, system):
    # A gate that refuses little, so that every later stage has work.
    job = {
        "datasets": FEW,
        "systems": [system],
        "set": {"sigma.n": -1, "sdc.delta": 0.3},
        "candidates": True,
        "traces": True,
    }
    if system == "calibrated":
        (scripted.folder / "null.txt").write_text("\n".join(f"Which {number} is it?" for number in range(20)))
        job["set"]["calibrated.null_from"] = "null.txt"
    job["sweep"] = [{path: [value] for path, value in point.items()} for point in points_for(system)]
    shared = scripted.run(**job)
    monkeypatch.setattr(Memo, "number_of", lambda memo, key: object())
    alone = scripted.run(**job)
    for table in ("queries", "candidates", "traces"):
        pd.testing.assert_frame_equal(untimed(shared, table), untimed(alone, table), check_exact=True)
    assert untimed(shared, "queries").drop(columns="config_id").drop_duplicates().shape[0] > 2 * 3


def test_a_domain_is_refused_where_it_would_do_nothing(scripted):
    with pytest.raises(InputError, match="does nothing under `calibrated`"):
        scripted.run(systems=["calibrated"], set={"domain": "legal"})


def test_two_models_of_one_name_are_both_recorded(scripted):
    record = scripted.run(datasets=FEW, systems=["naive"], reader=None, sweep={"encoder.max_tokens": [8, 9]}).record
    assert sorted(model["max_tokens"] for model in record.models.values()) == [8, 9]
    assert record.calls.keys() == record.models.keys()
