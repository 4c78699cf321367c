"""Tables as LaTeX. Whatever a name holds stays text, and pdflatex can set it."""

import textwrap
import unicodedata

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
)
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_ROWS_ON_A_PAGE = 22


def render(table: Table) -> str:
    """A float that shrinks to the line's width or, if it is too long for a page, a longtable."""
    headings, rows = table.printed()
    label_count = len(table.labels)
    caption = rf"\caption{{{_escape(table.title)}. {_escape(table.note)}}}\label{{tab:{table.name}}}"
    heading_cells = (_heading(cell, is_text=place < label_count) for place, cell in enumerate(headings))
    head = [r"\toprule", " & ".join(heading_cells) + r" \\"]
    body = [" & ".join(map(_cell, row)) + r" \\" for row in rows]
    body = [rf"\midrule {line}" if row in table.block_starts else line for row, line in enumerate(body)]
    alignments = "l" * label_count + "r" * (len(headings) - label_count)
    if len(rows) > _ROWS_ON_A_PAGE:
        lines = [
            r"% Needs \usepackage{booktabs,longtable}",
            r"\begingroup\scriptsize\setlength{\tabcolsep}{2pt}\setlength{\LTcapwidth}{\linewidth}",
            rf"\begin{{longtable}}{{{alignments}}}",
            *[caption + r" \\", *head, r"\midrule\endfirsthead", *head, r"\midrule\endhead", *body],
            r"\bottomrule\end{longtable}\endgroup",
        ]
    else:
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}[htbp]\centering\small\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{6pt}",
            caption,
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *[rf"\begin{{tabular}}{{{alignments}}}", *head, r"\midrule", *body],
            r"\bottomrule\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join([*lines, ""])


def _escape(text: str) -> str:
    return "".join(map(_escape_character, one_line(text)))


def _escape_character(character: str) -> str:
    if character in _ESCAPES or character.isascii():
        return _ESCAPES.get(character, character)
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    return f"(U+{ord(character):04X})"  # pdflatex stops at a character that its fonts lack


def _heading(cell: PrintedCell, is_text: bool) -> str:
    lines = [cell.value] if is_text else textwrap.wrap(cell.value, 13, break_long_words=False)
    return _stack([*map(_escape, lines), _small(cell.n)], "b")


def _cell(cell: PrintedCell) -> str:
    mark = r"\rlap{$^*$}" if cell.mark else ""
    return _stack([_escape(cell.value) + mark, _small(cell.interval), _small(cell.n)], "t")


def _small(text: str) -> str:
    return text and rf"{{\tiny {text.replace('−', '$-$')}}}"


def _stack(lines: list[str], anchor: str) -> str:
    lines = list(filter(None, lines))
    stacked = r"\\[-2pt]".join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}r@{{}}}}{stacked}\end{{tabular}}" if len(lines) > 1 else stacked
