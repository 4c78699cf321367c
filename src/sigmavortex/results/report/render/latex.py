"""Tables as LaTeX. Whatever a name holds stays text, and pdflatex can set it."""

import textwrap
import unicodedata
from collections.abc import Iterable

from sigmavortex.results.report.render.text import one_line
from sigmavortex.results.report.table import PrintedCell, Table

_ESCAPES = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*-"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", '"': r"\texttt{\char34}", "–": "--", "—": "---", "’": "'"}
    | {"−": "$-$", "≥": r"$\geq$", "≤": r"$\leq$", "±": r"$\pm$", "×": r"$\times$", "Δ": r"$\Delta$", "Φ": r"$\Phi$"}
    | {"σ": r"$\sigma$", "δ": r"$\delta$", "θ": r"$\theta$", "τ": r"$\tau$", "λ": r"$\lambda$"}
    | {"α": r"$\alpha$", "β": r"$\beta$", "γ": r"$\gamma$", "ß": r"\ss{}", "ø": r"\o{}", "æ": r"\ae{}", "ł": r"\l{}"}
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$", "†": r"\dag{}"}
)
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_ROWS_ON_A_PAGE = 22
# A table of more columns than this takes both columns of a two-column page.
_MOST_IN_ONE_COLUMN = 5


def render(table: Table) -> str:
    """A float that shrinks to the line's width or, if it is too long for a page, a longtable."""
    caption = rf"\caption{{{_escape(table.title)}. {_escape(table.note)}}}\label{{tab:{table.name}}}"
    alignments, head, body = _paper_layout(table) if table.spans else _plain_layout(table)
    if len(table) > _ROWS_ON_A_PAGE and not table.spans:
        lines = [
            r"% Needs \usepackage{booktabs,longtable}",
            r"\begingroup\scriptsize\setlength{\tabcolsep}{2pt}\setlength{\LTcapwidth}{\linewidth}",
            rf"\begin{{longtable}}{{{alignments}}}",
            *[caption + r" \\", *head, r"\midrule\endfirsthead", *head, r"\midrule\endhead", *body],
            r"\bottomrule\end{longtable}\endgroup",
        ]
    else:
        kind = "table*" if len(table.labels) + len(table.columns) > _MOST_IN_ONE_COLUMN else "table"
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            rf"\begin{{{kind}}}[htbp]",
            r"\centering\small\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{6pt}",
            caption,
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *[rf"\begin{{tabular}}{{{alignments}}}", *head, r"\midrule", *body],
            r"\bottomrule\end{tabular}}",
            rf"\end{{{kind}}}",
        ]
    return "\n".join([*lines, ""])


def _plain_layout(table: Table) -> tuple[str, list[str], list[str]]:
    """The columns' alignments, the head and the body."""
    headings, rows = table.printed()
    label_count = len(table.labels)
    head = _line(_heading(cell, is_text=place < label_count) for place, cell in enumerate(headings))
    body = _in_blocks(table, [_line(map(_cell, row)) for row in rows], len(headings))
    return "l" * label_count + "r" * (len(headings) - label_count), [r"\toprule", head], body


def _paper_layout(table: Table) -> tuple[str, list[str], list[str]]:
    """The same with data sets over the metrics. What follows a number has a column of its own, so the digits align."""
    (corner, *headings), rows = table.printed()
    spans, rules, start = [], [], 2
    for span, width in table.printed_spans():
        spans.append(rf"\multicolumn{{{2 * width}}}{{c}}{{{_stack([_escape(span.value), _small(span.n)], 'b', 'c')}}}")
        rules.append(rf"\cmidrule(lr){{{start}-{start + 2 * width - 1}}}")
        start += 2 * width
    metrics = [rf"\multicolumn{{2}}{{c}}{{{_heading(cell, False, 'c')}}}" for cell in headings]
    head = [r"\toprule", _line(["", *spans]), "".join(rules), _line([_escape(corner.value), *metrics])]
    body = [_line([_escape(label.value), *map(_number_and_suffix, cells)]) for label, *cells in rows]
    return "l" + "r@{}l" * len(headings), head, _in_blocks(table, body, start - 1)


def _in_blocks(table: Table, lines: list[str], width: int) -> list[str]:
    body = []
    for row, line in enumerate(lines):
        if row and row in table.block_starts:
            body.append(r"\midrule")
        if heading := table.block_starts.get(row):
            body.append(rf"\multicolumn{{{width}}}{{l}}{{\textit{{{_escape(heading)}}}}} \\")
        body.append(line)
    return body


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _escape(text: str) -> str:
    return "".join(map(_escape_character, one_line(text)))


def _escape_character(character: str) -> str:
    if character in _ESCAPES or character.isascii():
        return _ESCAPES.get(character, character)
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    return f"(U+{ord(character):04X})"  # pdflatex stops at a character that its fonts lack


def _heading(cell: PrintedCell, is_text: bool, alignment: str = "r") -> str:
    lines = [cell.value] if is_text else textwrap.wrap(cell.value, 13, break_long_words=False)
    return _stack([*map(_escape, lines), _small(cell.n)], "b", alignment)


def _cell(cell: PrintedCell) -> str:
    mark = cell.mark and rf"\rlap{{{_superscript(cell.mark)}}}"
    return _stack([_escape(cell.value) + mark, _small(cell.interval), _small(cell.n)], "t")


def _number_and_suffix(cell: PrintedCell) -> str:
    value = rf"\textbf{{{_escape(cell.value)}}}" if cell.is_bold else _escape(cell.value)
    deviation = cell.deviation and rf"{{\scriptsize {_escape(cell.deviation)}}}"
    interval = cell.interval and rf"\,{_small(cell.interval)}"
    return f"{_stack([value, _small(cell.n)], 't')} & {deviation}{cell.mark and _superscript(cell.mark)}{interval}"


def _superscript(mark: str) -> str:
    return rf"\textsuperscript{{{_escape(mark)}}}"


def _small(text: str) -> str:
    return text and rf"{{\tiny {text.replace('−', '$-$')}}}"


def _stack(lines: list[str], anchor: str, alignment: str = "r") -> str:
    lines = list(filter(None, lines))
    stacked = r"\\[-2pt]".join(lines)
    if len(lines) < 2:
        return stacked
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{alignment}@{{}}}}{stacked}\end{{tabular}}"
