import re
import subprocess
import sys

import pytest
import typer
from results.synthetic_run import config, random_run, write_run
from typer.testing import CliRunner

from sigmavortex.commands import results
from sigmavortex.errors import InputError


def invoke(*arguments):
    app = typer.Typer()
    for command in (results.report, results.diff, results.explain, results.export):
        app.command()(command)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.mark.parametrize("command", [["report"], ["export"], ["explain", "q"]])
def test_every_command_says_that_a_run_is_unfinished(tmp_path, command):
    write_run(tmp_path, [config("naive")], [{"config_id": "naive", "query_id": ["q"]}], {"status": "running"})
    assert "UNFINISHED" in invoke(command[0], tmp_path, *command[1:])


@pytest.mark.parametrize("command", [["report"], ["export"], ["explain", "q0"], ["diff", "naive", "paper"]])
def test_every_command_refuses_a_finished_run_that_lacks_a_part(tmp_path, command):
    random_run(tmp_path, [config("naive"), config("paper")], info={"rows": 80, "parts": {"queries": 2}})
    (tmp_path / "queries" / "00001.parquet").unlink()
    with pytest.raises(InputError, match="only 40 of its 80 rows"):
        invoke(command[0], tmp_path, *command[1:])


def test_a_comparison_leaves_the_first_runs_report_alone(tmp_path):
    for name in "ab":
        write_run(tmp_path / name, [config("naive")], [])
    invoke("report", tmp_path / "a", tmp_path / "b")
    assert [str(page.relative_to(tmp_path)) for page in tmp_path.rglob("*.html")] == ["a/comparison/report.html"]


def test_export_says_that_support_is_not_predicted(tmp_path):
    random_run(tmp_path, [config("naive")])
    assert "Sentence-level support" in invoke("export", tmp_path)


def test_a_file_as_the_output_folder_is_an_input_error(tmp_path):
    random_run(tmp_path, [config("naive")])
    with pytest.raises(InputError, match="--out"):
        invoke("export", tmp_path, "--out", tmp_path / "run.json")


def test_a_repeated_option_keeps_every_value(tmp_path):
    systems = [config(name) for name in ("naive", "bm25", "paper")]
    random_run(tmp_path, systems, datasets=["a", "b", "c"], variants=["original", "foreign"], questions=2)
    chosen = ["--system", "naive", "--system", "paper", "--dataset", "a", "--dataset", "b"]
    explained = invoke("explain", tmp_path, "q0", *chosen)
    assert set(re.findall(r"(\w+) · (\w)", explained)) == {(s, d) for s in ("naive", "paper") for d in "ab"}
    explained = invoke("explain", tmp_path, "q0", "--variant", "original", "--variant", "foreign")
    assert "a, original" in explained and "a, foreign" in explained
    invoke("export", tmp_path, *chosen)
    assert {file.stem for file in tmp_path.glob("export/trec/*.run")} == {"a.naive", "a.paper", "b.naive", "b.paper"}


def test_imports_stay_light():
    script = """
import sys
def loaded(*names): return [name for name in names if name in sys.modules]
import sigmavortex.commands.results
print(loaded("pandas", "numpy"))
import sigmavortex.results.terminal_summary
print(loaded("matplotlib"))
import sigmavortex.results.report
print(loaded("torch", "ray"))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["[]"] * 3
