"""Tables as Markdown, LaTeX and CSV. Whatever a name holds stays text in each."""

import re
import textwrap
import unicodedata

import pandas as pd

from sigmavortex.results.report.table import Shown, Table
from sigmavortex.terminal import plain

_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*-"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", '"': r"\texttt{\char34}", "–": "--", "—": "---", "’": "'"}
    | {"−": "$-$", "≥": r"$\geq$", "≤": r"$\leq$", "±": r"$\pm$", "×": r"$\times$", "Δ": r"$\Delta$", "Φ": r"$\Phi$"}
    | {"σ": r"$\sigma$", "δ": r"$\delta$", "θ": r"$\theta$", "τ": r"$\tau$", "λ": r"$\lambda$"}
    | {"α": r"$\alpha$", "β": r"$\beta$", "γ": r"$\gamma$", "ß": r"\ss{}", "ø": r"\o{}", "æ": r"\ae{}", "ł": r"\l{}"}
)
_LATEX_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_ROWS_ON_A_PAGE = 22


def one_line(text: str) -> str:
    return plain(" ".join(text.split()))


def markdown(table: Table) -> str:
    def line(cells: list[Shown]) -> str:
        parts = ([_markdown(cell.value + cell.mark), cell.interval, cell.n and f"({cell.n})"] for cell in cells)
        return "| " + " | ".join(" ".join(filter(None, each)) for each in parts) + " |"

    headings, rows = table.shown()
    rule = "|" + ":--|" * len(table.labels) + "--:|" * (len(headings) - len(table.labels))
    title = f"**{_markdown(table.title)}.** {_markdown(table.note)}"
    return "\n".join([title, "", line(headings), rule, *map(line, rows), ""])


def latex(table: Table) -> str:
    """A float that shrinks to the line's width or, if it is too long for a page, a longtable."""
    headings, rows = table.shown()
    texts = len(table.labels)
    caption = rf"\caption{{{_latex(table.title)}. {_latex(table.note)}}}\label{{tab:{table.name}}}"
    head = [r"\toprule", " & ".join(_latex_heading(cell, at < texts) for at, cell in enumerate(headings)) + r" \\"]
    body = [" & ".join(map(_latex_cell, row)) + r" \\" for row in rows]
    body = [r"\midrule " * (at in table.block_starts) + line for at, line in enumerate(body)]
    numbers = "r" * (len(headings) - texts)
    if len(rows) > _ROWS_ON_A_PAGE:
        lines = [
            r"% Needs \usepackage{booktabs,longtable}",
            r"\begingroup\scriptsize\setlength{\tabcolsep}{2pt}\setlength{\LTcapwidth}{\linewidth}",
            rf"\begin{{longtable}}{{{'l' * texts}{numbers}}}",
            *[caption + r" \\", *head, r"\midrule\endfirsthead", *head, r"\midrule\endhead", *body],
            r"\bottomrule\end{longtable}\endgroup",
        ]
    else:
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}[htbp]\centering\small\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{6pt}",
            caption,
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *[rf"\begin{{tabular}}{{{'l' * texts}{numbers}}}", *head, r"\midrule", *body],
            r"\bottomrule\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join([*lines, ""])


def frame(table: Table) -> pd.DataFrame:
    """Unrounded, with shares as fractions, and a column each for the bounds, n and the adjusted p."""
    suffixes = {"value": "", "ci_low": " ci_low", "ci_high": " ci_high", "n": " n", "p_value": " p_holm"}
    numbers = {
        heading.replace(" (%)", "") + suffix: pd.array(
            [cell and getattr(cell, field) for cell in cells], "Int64" if field == "n" else "float64"
        )
        for heading, cells in table.columns.items()
        for field, suffix in suffixes.items()
    }
    return pd.DataFrame(table.labels | numbers).dropna(axis="columns", how="all")


def csv(rows: pd.DataFrame, warnings: list[str]) -> str:
    """CSV has no caption, so a run's warning becomes a column."""
    rows = rows.assign(warning=" ".join(warnings)) if warnings else rows.copy()
    for column in rows.select_dtypes(exclude="number"):
        rows[column] = rows[column].map(_no_formula, na_action="ignore")
    return rows.rename(columns=_no_formula).to_csv(index=False, lineterminator="\n", float_format="%.5g")


def _no_formula(value: object) -> str:
    text = one_line(str(value))
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", one_line(text))


def _latex(text: str) -> str:
    return "".join(map(_latex_character, one_line(text)))


def _latex_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _LATEX_ACCENTS:
        return f"\\{_LATEX_ACCENTS[accents[0]]}{{{letter}}}"
    return f"(U+{ord(character):04X})"  # pdflatex stops at a character that its fonts lack


def _latex_heading(cell: Shown, is_text: bool) -> str:
    lines = [cell.value] if is_text else textwrap.wrap(cell.value, 13, break_long_words=False)
    return _stack([*map(_latex, lines), _small(cell.n)], "b")


def _latex_cell(cell: Shown) -> str:
    return _stack(
        [_latex(cell.value) + (r"\rlap{$^*$}" if cell.mark else ""), _small(cell.interval), _small(cell.n)], "t"
    )


def _small(text: str) -> str:
    return text and rf"{{\tiny {text.replace('−', '$-$')}}}"


def _stack(lines: list[str], anchor: str) -> str:
    lines = list(filter(None, lines))
    stacked = r"\\[-2pt]".join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}r@{{}}}}{stacked}\end{{tabular}}" if len(lines) > 1 else stacked
