"""Users' methods, and what stages and metrics can do through the same interface."""

import shutil
from textwrap import dedent

import pandas as pd
import pytest
from drivers import untimed

from sigmavortex.errors import InputError
from sigmavortex.locations import PACKAGE
from sigmavortex.model_io import Failure

FOLLOW_UP = """
    from sigmavortex import Answer

    def method(query, rounds=2):
        context = query.search(k=3)
        for _ in range(rounds):
            reply = query.generate(f"Question {query.id}: {query.text}", context=context, max_new_tokens=64)
            context = query.search(f"{query.text} {reply.text}", k=3)
        return Answer(reply.text, context)
"""


@pytest.fixture
def run(scripted):
    def run(source, plugin=None, system="naive", **job):
        (scripted.folder / "mine.py").write_text(dedent(source))
        return scripted.run(systems=[system], plugins={"mine": plugin or {"method": "mine:method"}}, **job)

    return run


def test_a_method_is_counted_traced_and_batched(run, scripted, monkeypatch):
    batches = []
    monkeypatch.setattr(
        scripted,
        "encode_queries",
        lambda texts, real=scripted.encode_queries: batches.append(len(texts)) or real(texts),
    )
    done = run(FOLLOW_UP, set={"prompt.system": "Be brief."})
    rows, traces = done.read("queries").set_index("query_id"), done.read("traces").groupby("query_id")
    assert set(traces["kind"].agg(tuple)) == {("search", "read", "search", "read", "search")}
    assert (rows["reader_calls"] == 2).all() and (rows["context_size"] == 3).all()
    assert rows["total_prompt_tokens"].tolist() == traces["prompt_tokens"].sum().tolist()
    assert rows["context_ids"].map(list).tolist() == traces["passage_ids"].last().map(list).tolist()
    assert scripted.inputs("read")[0].messages[0] == {"role": "system", "content": "Be brief."}
    assert max(batches) >= 8


def test_a_search_for_the_question_is_ranked_alike_however_its_size_is_given(run, scripted):
    source = """
        def method(query):
            return query.answer(query.search(k=2))
    """
    own, plain = run(source).read("queries"), scripted.run(systems=["naive"], set={"top_k": 2}).read("queries")
    for column in ("ranked_ids", "context_ids"):
        assert own[column].map(list).tolist() == plain[column].map(list).tolist()
    assert len(own["ranked_ids"][0]) > 5


def test_a_crash_names_its_question_and_leaves_the_folder_to_the_mended_method(run, scripted):
    source = """
        def method(query):
            assert query.id != %r
            return query.answer(query.search())
    """
    with pytest.raises(InputError, match=r"line 3: AssertionError.*\(question demo-03\)"):
        run(source % "demo-03", out="same")
    mended = run(source % "none", out="same")
    assert (len(mended.read("queries")), len(mended.configs), mended.record.finished) == (16, 1, True)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"systems": [{"name": "mine", "set": {"top_k": 2}}]}, "needs a `base`"),
        ({"plugins": {"mine": {"method": "mine.py:method"}}}, "without `.py`"),
        ({"sweep": {"plugins.mine.rounds": [1, 2]}}, "under that system"),
    ],
)
def test_a_newcomers_mistake_is_told_how_to_mend_it(scripted, job, message):
    with pytest.raises(InputError, match=message):
        scripted.run(**{"systems": ["naive"]} | job)


def test_a_copy_of_a_built_in_method_gives_its_rows(scripted):
    shutil.copy(PACKAGE / "methods" / "ircot.py", scripted.folder / "copy_of_it.py")
    copy = {"name": "copy", "base": "naive", "set": {"plugins.grade2": {"method": "copy_of_it:ircot"}}}
    rows = untimed(scripted.run(systems=["ircot", copy]), "queries").drop(columns=["config_id", "gold_dropped_by"])
    built_in, copied = (
        rows[rows["system"] == name].drop(columns="system").reset_index(drop=True) for name in ("ircot", "copy")
    )
    pd.testing.assert_frame_equal(built_in, copied)


def test_a_method_never_sees_hidden_gold(run):
    source = """
        from sigmavortex import Answer
        def method(query):
            hits = query.search(query.text + " again", k=100)
            return Answer("x", query.passages()) if len(hits) < 60 else Answer(None)
    """
    done = run(source, variants=["gold_removed"])
    assert done.read("queries").groupby("variant")["status"].agg(set).to_dict() == {
        "original": {"abstained"},
        "gold_removed": {"answered"},
    }
    assert not done.read("candidates", variant="gold_removed")["is_gold"].any()


def test_a_question_that_a_model_fails_is_the_only_one_that_fails(run, scripted):
    scripted.fails = lambda method, given: method == "encode_queries" and "Eiffel" in given and not given.endswith("?")
    rows = run(FOLLOW_UP).read("queries").set_index("query_id")
    assert rows["status"].to_dict() == dict.fromkeys(rows.index, "answered") | {"demo-01": "failed"}


def test_what_did_not_fit_a_methods_prompt_is_overflow(run):
    source = """
        def method(query):
            return query.answer(query.search(k=10))
    """
    rows = run(source, set={"reader.max_input_tokens": 120}).read("queries")
    assert (rows["context_size"] + rows["overflow_ids"].map(len) == 10).all()
    assert (rows["prompt_tokens"] <= 120).all() and (rows["context_size"] < 10).all()


def test_a_plugin_may_run_an_event_loop_of_its_own_and_import_while_others_wait(run, scripted):
    (scripted.folder / "helper.py").write_text("async def word():\n    return 'Paris'")
    source = """
        import asyncio
        from sigmavortex import Answer
        def method(query):
            query.generate(query.text)
            from helper import word
            return Answer(asyncio.run(word()))
    """
    assert set(run(source).read("queries")["answer"]) == {"Paris"}


def test_a_stage_adds_passages_rewrites_them_and_keeps_its_own_scores(run, scripted):
    source = """
        import pandas as pd
        def stage(query, candidates):
            added = query.passages([59]).assign(text="Rewritten.")
            return pd.concat([added, candidates[:1]]).assign(merit=[2.5, 1], rank=7)
    """
    done = run(
        source, {"stage": "mine:stage", "after": "rfg"}, datasets=[{"name": "demo", "limit": 2}], set={"tve.pool": 4}
    )
    assert all("\nRewritten.\n\n" in request.messages[0]["content"] for request in scripted.inputs("read"))
    kept = pd.read_parquet(f"{done.location}/candidates").dropna(subset="position")
    assert kept[["rank", "merit", "plugin_rank"]].to_numpy().tolist() == [[1, 2.5, 7], [2, 1, 7]] * 2
    assert kept["cos_sem"].notna().all()


def test_a_metric_calls_a_model_through_the_cache_and_is_no_part_of_the_systems_cost(run, scripted):
    source = """
        def metric(row, query):
            return len(query.generate(f"Is {row['answer']} rude to {query.id}?", model="grader").text)
    """
    scripted.reply = lambda prompt: (
        (Failure("refused") if "demo-02" in prompt else "no") if "rude" in prompt or "Reference" in prompt else "x"
    )
    rows = run(source, {"metric": "mine:metric"}, grader="any").read("queries").set_index("query_id")
    assert (rows["reader_calls"] == 1).all() and (rows["status"] == "answered").all()
    assert (rows["mine"].dropna().tolist(), rows["error"].dropna().to_dict()) == (
        [2] * 15,
        {"demo-02": "The metric mine failed: refused"},
    )
    scripted.calls.clear()
    run(source, {"metric": "mine:metric"}, grader="any")
    assert len(scripted.inputs("read")) == 1


def test_a_data_file_that_a_parameter_names_is_hashed_and_shipped(run, scripted):
    source = """
        from pathlib import Path
        def stage(query, candidates, sizes):
            assert Path(sizes).parent != Path(__file__).parent
            return candidates[: int(Path(sizes).read_text())]
    """
    runs = []
    for size in "12":
        (scripted.folder / "sizes.txt").write_text(size)
        runs.append(run(source, {"stage": "mine:stage", "sizes": {"file": "sizes.txt"}}, reader=None))
    assert [done.read("queries")["context_size"].max() for done in runs] == [1, 2]
    assert runs[0].configs.index[0] != runs[1].configs.index[0]


def test_two_methods_in_one_system_are_refused(run):
    with pytest.raises(InputError, match="2 methods: mine, ircot"):
        run(FOLLOW_UP, system="ircot")
