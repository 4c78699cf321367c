"""One declaration is all that a column needs, and a run may lack declared columns or have undeclared ones."""

import io
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from results.manual_tables import MANUAL, with_current_tables
from results.synthetic_run import config, write_run
from rich.console import Console

from sigmavortex import load
from sigmavortex.results.explain.explanation import explain_question
from sigmavortex.results.stored import columns, schemas
from sigmavortex.results.stored.column_type import PERCENT, Column, Topic
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.results.terminal_summary import print_summary

RELEASED_RUN = Path(__file__).parents[1] / "fixtures" / "0.1.0" / "run"
NOVELTY = Column(
    "novelty",
    columns.REAL,
    "This share of the answer's words is not in the question.",
    title="Novelty",
    scale=PERCENT,
    statistic="median",
    higher_is_better=True,
    topic=Topic.ANSWERS,
    terminal_title="Novel",
    in_explain=True,
)
ROWS = {"config_id": "naive", "query_id": ["a", "b", "c"], "em": [1.0, 0, 0]}
NOVEL_ROWS = ROWS | {"novelty": [0.1, 0.2, 0.9]}


@pytest.fixture
def with_novelty(monkeypatch):
    monkeypatch.setitem(columns.TABLES, "queries", (*columns.QUERIES, NOVELTY))


def printed(print_to):
    console = Console(file=io.StringIO(), width=80)
    print_to(console)
    return console.file.getvalue()


def test_the_manual_has_the_current_columns():
    manual = MANUAL.read_text("utf-8")
    assert re.findall(r"<!-- columns of (\w+) -->", manual) == list(columns.TABLES)
    assert manual == with_current_tables(manual), "Run `python tests/results/manual_tables.py`."


@pytest.mark.parametrize("table", columns.TABLES)
def test_declarations_are_distinct_and_explained(table):
    declared = columns.TABLES[table]
    assert len({column.name for column in declared}) == len(declared)
    for column in declared:
        assert re.fullmatch(r"[A-Z][^|\n]*\.", column.meaning), column.name
        assert column.is_metric or not (column.topic or column.terminal_title), column.name


@pytest.mark.parametrize("table", [table for table in columns.TABLES if (RELEASED_RUN / table).is_dir()])
def test_the_released_columns_keep_their_types_and_order(table):
    released = pq.read_schema(next((RELEASED_RUN / table).iterdir()))
    if table == "configs":
        released = list(released)[: released.get_field_index("prompted") + 1]  # the parameters follow it
    names = [field.name for field in released]
    current = pa.schema(field for field in schemas.of_table(table) if field.name in names)
    assert current.names == names
    # A struct may gain members, and nothing else may change.
    assert pa.unify_schemas([pa.schema(released), current], promote_options="default").equals(current)


def test_one_declaration_reaches_every_reader(tmp_path, with_novelty):
    folder = write_run(tmp_path, [config("naive")], [NOVEL_ROWS])
    run = load(tmp_path)
    assert schemas.of_table("queries").field("novelty").type == columns.REAL
    assert run.summary.set_index("metric").loc["novelty", "value"] == 0.2
    assert run.table("systems")["Median Novelty"].tolist() == [0.2]
    assert "own_metrics" not in run.tables
    assert re.search(r"Novel.* 20\.0", printed(lambda console: print_summary(folder, console)), re.DOTALL)
    assert "Scores: EM 0, novelty 0.9" in printed(lambda console: explain_question(folder, "c", console))
    row = f"| `novelty` | {NOVELTY.meaning} It is summarised by its median. |"
    assert row in with_current_tables(MANUAL.read_text("utf-8"))


def test_a_column_that_an_older_run_lacks_is_null_in_every_reader(with_novelty):
    folder, run = RunFolder(RELEASED_RUN), load(RELEASED_RUN)
    assert run.queries.columns.tolist() == [*schemas.of_table("queries").names, "label"]
    assert run.read("queries", ["novelty", "evidence"]).isna().sum().tolist() == [18, 18]
    assert "EM" in run.table("systems") and "Median Novelty" not in run.table("systems")
    assert run.compare("paper", "naive", "novelty").empty
    assert "Novel" not in printed(lambda console: print_summary(folder, console))
    explained = printed(lambda console: explain_question(folder, run.queries["query_id"][0], console))
    assert "Scores" in explained and "novelty" not in explained


def test_an_older_runs_own_metric_stays_its_own_once_the_name_is_declared(tmp_path, with_novelty):
    write_run(tmp_path, [config("naive", **{"plugins.novelty.metric": "mine:novelty"})], [NOVEL_ROWS])
    run = load(tmp_path)
    assert run.table("own_metrics")["novelty"].tolist() == pytest.approx([0.4])
    assert run.table("systems").filter(regex="(?i)novelty").columns.empty


def test_explain_shows_users_own_metrics_and_scores(tmp_path):
    key = {"dataset": "hotpotqa", "config_id": "naive", "variant": "original", "query_id": "c"}
    candidates = [key | {"passage_id": "p", "rank": 1, "position": 1, "[/b]my_score": 0.625}]
    folder = write_run(tmp_path, [config("naive")], [NOVEL_ROWS], candidates=candidates)
    explained = printed(lambda console: explain_question(folder, "c", console))
    assert "Metrics of methods and plug-ins: novelty 0.9" in explained
    assert re.search(r"own scores.*\[/b\]my_score.*0\.625", explained, re.DOTALL)


def test_a_users_column_that_only_some_parts_have_is_null_in_the_others(tmp_path):
    write_run(tmp_path, [config("naive"), config("bm25")], [ROWS, NOVEL_ROWS | {"config_id": "bm25"}])
    run = load(tmp_path)
    assert run.read("queries", ["novelty"])["novelty"].isna().tolist() == [True] * 3 + [False] * 3
    assert run.table("own_metrics")[["System", "novelty n"]].values.tolist() == [["bm25", 3]]
