"""The examples in the manual run."""

import re
import shlex

import pytest
import yaml
from typer.testing import CliRunner

from sigmavortex import run
from sigmavortex.cli import app
from sigmavortex.locations import BUILTIN

EXAMPLE = BUILTIN / "examples" / "own_methods"


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (BUILTIN / "docs" / page).read_text(), re.M | re.S)
    assert found
    return found


@pytest.fixture
def checkout(warm, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(BUILTIN / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["library.md", "published.md", "stages.md"])
def test_the_python_examples_run_and_hold(checkout, page):
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), names)


def test_the_commands_answer_and_refuse(checkout):
    [commands] = blocks("library.md", "sh")
    answered, refused = (CliRunner().invoke(app, shlex.split(line)[1:]).stdout for line in commands.splitlines())
    assert re.match(
        r"liquid nitrogen \[\d\]\n\nSupported by:\n.*cooled with liquid nitrogen.*\n\n\[\d\] Tern", answered
    )
    assert '"answer": null, "has_evidence": false' in refused


def test_the_plugins_page_shows_the_tested_example():
    assert (EXAMPLE / "my_methods.py").read_text().endswith(blocks("plugins.md", "python")[0])
    assert blocks("plugins.md", "yaml")[0] in (EXAMPLE / "job.yaml").read_text()


def test_the_recipe_for_a_retriever_finds_gold(warm, tmp_path):
    (tmp_path / "overlap.py").write_text(blocks("plugins.md", "python")[1])
    (tmp_path / "job.yaml").write_text(blocks("plugins.md", "yaml")[1])
    done = run(tmp_path / "job.yaml", tmp_path / "run", overrides={"report": False})
    assert done.read("queries", system="overlap")["recall_at_5"].mean() > 0.4


def test_the_recipes_for_a_data_set_and_a_scorer_work_together(warm, tmp_path):
    (tmp_path / "manuals/lakes").mkdir(parents=True)
    (tmp_path / "manuals/lakes/veyra.md").write_text("# Lake Veyra\n\nIt is 212 metres deep.")
    [table], [_, card], [scorer] = (blocks("data.md", language) for language in ("csv", "yaml", "python"))
    (tmp_path / "questions.csv").write_text(table + "How deep is it in metres?,212,lakes/veyra.md\n")
    (tmp_path / "support.yaml").write_text(card + 'scorer: "scoring:within_a_percent"')
    (tmp_path / "scoring.py").write_text(scorer)
    (tmp_path / "answers.csv").write_text("question,prediction\nHow deep is it in metres?,211")
    job = {"datasets": ["support.yaml"], "systems": ["bm25", {"name": "theirs", "from": "answers.csv"}]}
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job | {"reader": None, "report": False}))
    done = run(tmp_path / "job.yaml", tmp_path / "run")
    assert done.read("queries", system="bm25")["recall_at_5"].tolist() == [1, 1]
    assert done.read("queries", system="theirs")["em"].tolist() == [0, 1]


def test_the_worked_cases_do_what_the_manual_says_of_sdc(warm, tmp_path):
    # SDS does not depend on the gate, whose null takes seconds to measure.
    done = run("worked_cases", tmp_path, overrides={"reader": None, "report": False, "sigma": False})
    by_domain = done.read("candidates", system="paper_by_domain")
    own = by_domain[by_domain["config_id"].map(done.configs["domain"]) == by_domain["query_id"]]
    assert (own["is_gold"].sum(), (own["is_gold"] & (own["sds"] >= 0.72)).sum()) == (27, 1)
    assert done.read("queries", system="naive")["context_gold"].sum() == 22


def test_the_tutorial_leads_to_the_table_and_the_figure_that_it_names(warm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_method.py").write_text(*blocks("tutorial.md", "python"))
    (tmp_path / "job.yaml").write_text(*blocks("tutorial.md", "yaml"))
    for line in "".join(blocks("tutorial.md", "sh")).splitlines():
        assert CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False).exit_code == 0
    assert "Guess and search" in (tmp_path / "first/tables/main.tex").read_text()
    [figure] = re.findall(r"`(\w+\.pdf)`", (BUILTIN / "docs/tutorial.md").read_text())
    assert (tmp_path / "first/figures" / figure).is_file()
