import os
import sys
from textwrap import dedent

import pytest
import yaml
from rich.console import Console

from sigmavortex import InputError, Pipeline, load, run
from sigmavortex.jobs.job_file import load_job
from sigmavortex.jobs.plan import make_plan
from sigmavortex.locations import BUILTIN
from sigmavortex.running.runner import run_plan
from sigmavortex.storage import Location

FIRST_FEW = """
    def keep(query, candidates):
        from helpers.sizes import SIZE
        return candidates[:SIZE]
"""


@pytest.fixture
def job_with(tmp_path):
    """Writes a job beside its modules. BM25 needs no model."""

    def write(source, plugins, **job):
        (tmp_path / "helpers").mkdir(exist_ok=True)
        (tmp_path / "helpers" / "sizes.py").write_text("from .base import SIZE")
        (tmp_path / "helpers" / "base.py").write_text("SIZE = 1")
        (tmp_path / "mine.py").write_text(dedent(source))
        job = {"datasets": ["demo"], "systems": ["bm25"], "reader": None, "report": False, "plugins": plugins} | job
        (tmp_path / "job.yaml").write_text(yaml.safe_dump(job, sort_keys=False))
        return tmp_path / "job.yaml"

    return write


def test_the_example_takes_part_in_sweeps_ablations_and_the_report(warm, tmp_path):
    done = run(BUILTIN / "examples" / "own_methods" / "job.yaml", tmp_path, overrides={"report": False})
    means = done.queries.groupby("label")[["context_size", "context_words", "context_recall"]].mean()
    sizes = [means["context_size"][f"near_best plugins.near_best.margin={margin}"] for margin in (0.1, 0.2, 0.4)]
    assert sizes[0] < sizes[1] < sizes[2] <= means["context_size"]["naive"]
    assert means.loc["gated baseline"].tolist() == means.loc["naive"].tolist()
    assert done.table("ablation_cumulative_gated")["Stages"].tolist() == ["baseline", "+σ", "+near_best"]
    at_defaults = ["naive", "follow_up", "two_hops", "near_best plugins.near_best.margin=0.2", "gated +near_best"]
    words = done.table("own_metrics").set_index("System")["context_words"]
    assert words.to_dict() == means["context_words"][at_defaults].to_dict()
    assert "near_best" in set(done.plot("funnel").data["fate"])
    contexts = done.queries.set_index(["label", "query_id"])["context_ids"].map(tuple)
    assert (contexts["naive"].str[:2] == contexts["two_hops"].str[:2]).all()
    assert (contexts["naive"] != contexts["two_hops"]).any()


def test_editing_a_module_that_it_imports_is_another_run(job_with, tmp_path):
    job, where = job_with(FIRST_FEW, {"few": {"stage": "mine:keep"}}), {"cache": tmp_path / "cache", "progress": False}
    first = run(job, tmp_path / "first", **where)
    assert run(job, tmp_path / "first", **where).info["resumed_rows"] == 16
    (tmp_path / "helpers" / "base.py").write_text("SIZE = 2")  # as long, and within the second: a .pyc would be stale
    with pytest.raises(InputError, match="holds the results of another job"):
        run(job, tmp_path / "first", **where)
    second = run(job, tmp_path / "second", **where)
    assert [each.queries["context_size"].max() for each in (first, second)] == [1, 2]
    assert first.configs.index[0] != second.configs.index[0]
    assert not {"mine", "helpers", "helpers.base"} & set(sys.modules)


def test_it_reaches_workers_that_cannot_see_its_files(job_with, tmp_path):
    source = FIRST_FEW + "\n    def process(row):\n        import os\n        return os.getpid()\n"
    plan = make_plan(load_job(job_with(source, {"few": {"stage": "mine:keep"}, "pid": {"metric": "mine:process"}})))
    for file in tmp_path.rglob("*.py"):
        file.unlink()
    rows = load(str(run_plan(plan, tmp_path / "out", Location.of(tmp_path / "cache"), Console(quiet=True)))).queries
    assert set(rows["context_size"]) == {1}
    assert os.getpid() not in set(rows["pid"])


def test_an_installed_package_is_followed_within_itself(job_with, tmp_path, monkeypatch):
    package = tmp_path / "site" / "their_lab"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("import numpy")
    (package / "sizes.py").write_text("SIZE = 1")
    (package / "unused.py").write_text("")
    (package / "stages.py").write_text("from . import sizes\ndef keep(query, candidates): ...")
    monkeypatch.syspath_prepend(package.parent)
    [config] = make_plan(load_job(job_with("", {"few": {"stage": "their_lab.stages:keep"}}))).configs
    assert [each.module for each in config.settings.plugins[0].code] == [
        "their_lab",
        "their_lab.sizes",
        "their_lab.stages",
    ]


def test_a_retriever_cannot_bring_back_hidden_gold(job_with, tmp_path):
    source = "def everything(query):\n    return query.passages()[::-1]"
    job = job_with(source, {"whole": {"retriever": "mine:everything"}}, variants=["gold_removed"])
    gold = run(job, tmp_path / "out", cache=tmp_path / "cache").candidates.groupby("variant")["is_gold"].sum()
    assert gold["gold_removed"] == 0 < gold["original"]


@pytest.mark.parametrize("after", ["rfg", "ccb"])
def test_a_stage_orders_the_context_and_retries_never_undo_it(handbook, tmp_path, monkeypatch, after):
    (tmp_path / "mine.py").write_text("def flip(query, candidates):\n    return candidates[:2][::-1]")
    monkeypatch.chdir(tmp_path)
    seen, question = [], "How wide is the mirror?"
    wide = {"sdc": False, "cpg": False, "rfg__top_m": None, "ccb": after == "ccb"}
    before = handbook("vortex", **wide).query(question).passages
    plugin = {"stage": "mine:flip", "after": after}
    pipeline = handbook("vortex", lambda context, _: seen.append(context) or "?", plugins__flip=plugin, **wide)
    result = pipeline.query(question)
    assert [each.id for each in result.passages] == [before[1].id, before[0].id]
    assert result.attempts == 2 and not any(each.text in context for each in before[2:] for context in seen)
    assert result.stage_counts()["stage"].tolist()[-1] == "flip"


def test_scores_that_a_stage_changes_reach_later_stages(warm, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "def mark(query, candidates):\n    return candidates.assign(size=candidates['text'].str.len())\n"
        "def longest(query, candidates):\n    return candidates.nlargest(1, 'size')"
    )
    monkeypatch.chdir(tmp_path)
    plugins = {"mark": {"stage": "mine:mark"}, "longest": {"stage": "mine:longest"}}
    pipeline = Pipeline(["A cat.", "A cat on a long mat."], "bm25", llm=None, settings={"plugins": plugins})
    assert pipeline.query("cat").context == "A cat on a long mat."


@pytest.mark.parametrize(
    ("source", "plugin", "message"),
    [
        ("", {"stage": "absent:f"}, "no Python file for the plug-in module 'absent'"),
        ("", {"stage": "json:loads"}, "no Python file"),
        ("", {"stage": "mine.f"}, "module:function"),
        ("", {"stage": "mine:f", "metric": "mine:f"}, "exactly one of"),
        ("", {"stage": "mine:f", "after": "fv"}, "'tve', 'vrc'"),
        ("", {"stage": "mine:f"}, "has no attribute 'f'"),
        ("def f(:", {"stage": "mine:f"}, "mine.py cannot be imported"),
        ("def f(query, candidates): ...", {"stage": "mine:f", "margn": 1}, "unexpected keyword argument 'margn'"),
        ("def f(query, candidates):\n    1 / 0", {"stage": "mine:f"}, r"mine.py, line 2: ZeroDivisionError"),
        ("def f(query, candidates): ...", {"stage": "mine:f"}, "data frame of passages, not NoneType"),
        ("def f(query, c): return c[[]]", {"stage": "mine:f"}, "lost its column"),
        ("def f(query, c): return query.search()", {"stage": "mine:f"}, "Only a method can use"),
        ("def f(query): return 'Paris'", {"method": "mine:f"}, r"return Answer\(text, context\), not str"),
        ("def f(query): return query.generate('Hi')", {"method": "mine:f"}, "needs a reader"),
        ("def f(query): return query.dense()", {"retriever": "mine:f"}, "has no vectors"),
        ("def f(row): return 'high'", {"metric": "mine:f"}, "a number or None, not str"),
    ],
)
def test_mistakes_are_named(warm, job_with, tmp_path, source, plugin, message):
    with pytest.raises(InputError, match=message):
        run(job_with(source, {"own": plugin}), tmp_path / "out", progress=False)


def test_names_and_metrics_must_fit_the_tables(job_with):
    source, metric = "def f(row): ...", {"metric": "mine:f"}
    with pytest.raises(InputError, match="cannot be called 'f1'"):
        make_plan(load_job(job_with(source, {"f1": metric})))
    systems = ["bm25", {"name": "other", "base": "bm25", "set": {"plugins.own": metric}}]
    with pytest.raises(InputError, match="column of every row"):
        make_plan(load_job(job_with(source, {}, systems=systems)))
