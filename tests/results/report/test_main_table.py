"""The table for a paper, and the choices that shape it."""

import re
import shutil
import subprocess
from statistics import stdev

import pytest
from results.report.reading import items_of, made
from results.synthetic_run import config, sweep, write_run
from typer.testing import CliRunner

from sigmavortex import load
from sigmavortex.cli import app
from sigmavortex.errors import InputError
from sigmavortex.results.report.render import latex, markdown

# Of 20 questions in each of two data sets, how many each configuration answers rightly.
RIGHT = {
    "naive": (8, 8),
    "bm25": (1, 16),
    "oracle": (20, 20),
    "mine reader.seed=1": (14, 14),
    "mine reader.seed=2": (16, 16),
    "mine reader.seed=3": (18, 18),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    configs = [*map(config, ("naive", "bm25", "oracle")), *sweep("mine", "reader.seed", [1, 2, 3])]
    parts = [
        {"config_id": label, "dataset": dataset, "query_id": list("abcdefghijklmnopqrst"), "reader_calls": right}
        | dict.fromkeys(["em", "f1"], [1.0] * right + [0.0] * (20 - right))
        for label, counts in RIGHT.items()
        for dataset, right in zip(("hotpotqa", "nq"), counts, strict=True)
    ]
    return write_run(tmp_path_factory.mktemp("run"), configs, parts)


def main_table(run, **options):
    return next(item for item in items_of(run, **options) if item.name == "main")


def rows_of(table):
    """Without the intervals."""
    lines = re.sub(r" \[.*?\]", "", markdown.render(table)).splitlines()[4:]
    return {cells[0]: cells[1:] for cells in ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)}


def test_the_best_is_bold_seeds_have_a_deviation_and_arrows_tell_higher_from_lower(run):
    assert rows_of(main_table(run, metrics=["em"])) == {
        "naive": ["40.0", "40.0", "40.0"],
        "bm25": ["5.0↓", "**80.0**↑", "42.5"],
        "oracle": ["100.0↑", "100.0↑", "100.0↑"],
        "mine": ["**80.0**↑ ±10.0", "**80.0**↑ ±10.0", "**80.0**↑ ±10.0"],
    }
    mine = main_table(run).to_frame().iloc[-1]
    assert mine[["pooled F1", "pooled F1 seed_sd"]].tolist() == pytest.approx([0.8, stdev([0.7, 0.8, 0.9])])


def test_the_least_is_best_where_less_is_better(run):
    assert rows_of(main_table(run, metrics=["reader_calls"], datasets=["hotpotqa"]))["bm25"] == ["**1.0**↓"]


def test_ours_stands_last_and_is_tested_against_each_of_the_others(run):
    rows = rows_of(main_table(run, ours="bm25", metrics=["em"]))
    assert list(rows) == ["naive", "oracle", "mine", "bm25"]
    assert (rows["naive"], rows["bm25"]) == (["40.0↑", "40.0↓", "40.0"], ["5.0", "**80.0**", "42.5"])
    tables = made(run, ours="mine")
    assert tables["ours"].set_index("Less")["Δ EM"].to_dict() == pytest.approx(
        {"naive": 0.4, "bm25": 0.375, "oracle": -0.2}
    )
    assert tables["headline"]["System"].tolist()[:3] == ["naive", "bm25", "mine"]
    assert tables["headline_margin"]["Δ EM"].tolist() == pytest.approx([0.75, 0, 0.375])


def test_another_baseline_holds_in_every_table(run):
    tables = made(run, baseline="bm25")
    assert set(tables["paired"]["Baseline"]) == {"bm25"} and "naive" in tables["paired"]["System"].tolist()
    for name, column in (("main", "pooled EM p_holm"), ("systems", "EM p_holm")):
        assert tables[name].set_index("System")[column].isna().to_dict() == {
            system: system == "bm25" for system in ("naive", "bm25", "oracle", "mine")
        }


def test_the_command_and_the_library_take_names_groups_and_an_order(run, tmp_path):
    arguments = ["--ours", "mine", "--system", "bm25", "--system", "mine reader.seed=2", "--metric", "f1,em"]
    arguments += ["--name", "mine reader.seed=2=Seed=2 & more", "--name", "nq=NQ", "--name", "em=Exact"]
    arguments += ["--group", "Base=naive, bm25", "--dataset", "nq", "--dataset", "hotpotqa", "--out", str(tmp_path)]
    assert CliRunner().invoke(app, ["report", str(run.location), *arguments], catch_exceptions=False).exit_code == 0
    lines = (tmp_path / "tables" / "main.md").read_text().splitlines()
    assert lines[2].startswith("| System | NQ F1 (n = 20) | NQ Exact (n = 20) | HotpotQA F1")
    assert [line.split(" | ")[0][2:] for line in lines[4:]] == [
        r"Seed=2 \& more",
        "*Base*",
        "naive",
        "bm25",
        "",
        "mine",
    ]
    assert not any(
        "pooled" in file.read_text() for file in [*tmp_path.glob("tables/*.[mt]*"), tmp_path / "report.html"]
    )
    table = load(str(run.location)).table("main", ours="mine", groups={"Base": ["bm25"]}, names={"bm25": "BM25"})
    assert table[["Group", "System"]].values.tolist()[2] == ["Base", "BM25"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--ours", "mien"], "Did you mean 'mine'"),
        (["--baseline", "naiv"], "Did you mean 'naive'"),
        (["--ours", "mine", "--baseline", "mine"], "cannot be both"),
        (["--metric", "exact"], "Unknown metric"),
        (["--metric", "judged_correct"], "no value of `judged_correct`"),
        (["--dataset", "hotpot"], "Did you mean 'hotpotqa'"),
        (["--name", "naive"], "NAME=TEXT"),
        (["--name", "niave=RAG"], "Did you mean 'naive'"),
        (["--name", "naive=RAG", "--name", "bm25=RAG"], "told apart"),
        (["--group", "naive,bm25"], "HEADING=SYSTEM"),
        (["--group", "A=naive", "--group", "B=naive"], "twice"),
    ],
)
def test_a_wrong_choice_is_named_before_anything_is_written(run, tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(
            app, ["report", str(run.location), "--out", str(tmp_path), *arguments], catch_exceptions=False
        )
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_it_fits_a_two_column_paper(run, tmp_path):
    wide, narrow = (latex.render(main_table(run, groups={"A": ["naive"]}, datasets=names)) for names in ([], ["nq"]))
    assert re.findall(r"begin\{(table\*?)\}", wide + narrow) == ["table*", "table"]
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{wide}{narrow}Text.\\end{{document}}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout[-800:]
