import csv
import io
import shutil
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sigmavortex.results.report.render import csv as csv_format
from sigmavortex.results.report.render import latex, markdown
from sigmavortex.results.report.table import Cell, Table
from sigmavortex.results.stored.columns import declared

HOSTILE = [r"\input{missing} 100% $x$ a_b ^^5c #1 & ~", "[1]*", "=1+1", "<b>|`x`", "σ −TVE é 北京 \x1b[2J\n\nx"]


def table(labels, p_values=None):
    cells = [
        Cell(declared("queries")["em"], 0.5, 0.4, 0.6, 100, p_value) for p_value in p_values or [0.001] * len(labels)
    ]
    return Table("name", labels[0], labels[0], {"System": labels}, {labels[0]: cells, "empty": [None] * len(labels)})


def test_marks_are_holm_corrected_within_the_column():
    headings, rows = table(list("abc"), [0.02, 0.04, 0.01]).printed()
    assert [row[1].mark for row in rows] == ["↓", "↓", "↓"]
    assert [row[1].mark for row in table(list("abc"), [0.03, 0.04, 0.01]).printed()[1]] == ["", "", "↓"]
    assert (len(headings), headings[1].n, rows[0][1].interval) == (2, "n = 100", "[40.0, 60.0]")


@given(st.text("ab_*[]()<>|`\\&;#~$! ", min_size=1).filter(str.strip))
def test_markdown_renders_any_label_as_itself(label):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown.render(table(["x", label])))
    cell = [token for token in tokens if token.type == "inline"][-2]
    assert [(child.type, child.content) for child in cell.children] == [("text", " ".join(label.split()))]


def test_csv_holds_no_formula_and_keeps_negative_numbers():
    rows = table(["=1+1", "+a", "-a", "@a", "\t=a"]).to_frame().assign(change=-0.5)
    found = list(csv.reader(io.StringIO(csv_format.render(rows, ["UNFINISHED"]))))
    assert [row[0] for row in found[1:]] == ["'=1+1", "'+a", "'-a", "'@a", "'=a"]
    assert found[0][1] == "'=1+1" and found[1][-2:] == ["-0.5", "UNFINISHED"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_whatever_the_names_hold(tmp_path):
    for_a_paper = replace(table(HOSTILE), spans={HOSTILE[0]: (HOSTILE[0], HOSTILE[1])}, groups=HOSTILE)
    body = "".join(map(latex.render, [table(HOSTILE), table(HOSTILE * 12), for_a_paper]))
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}\begin{document}"
    (tmp_path / "tables.tex").write_text(f"{preamble}\n{body}\\end{{document}}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "tables.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout[-800:]
    assert body.isascii() and "longtable" in body
