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
    assert (EXAMPLE / "my_methods.py").read_text().endswith(*blocks("plugins.md", "python"))
    assert yaml.safe_load(*blocks("plugins.md", "yaml")) == yaml.safe_load((EXAMPLE / "job.yaml").read_text())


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
