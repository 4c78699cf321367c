"""The heading and blocks of a file. Markdown and Word are read by way of HTML."""

import html
import re
from pathlib import Path
from typing import Any

from sigmavortex.datasets.corpora.chunks import TextBlock, marked_blocks
from sigmavortex.datasets.limits import MAX_RECORD_CHARS, too_large
from sigmavortex.errors import InputError

SUFFIXES = (".txt", ".text", ".md", ".markdown", ".rst", ".html", ".htm", ".xhtml", ".pdf", ".docx")

# YAML's or TOML's. It opens with a key, which tells it from text between two rules.
_FRONT_MATTER = re.compile(
    r"\A\s*+(---|\+\+\+)[ \t]*\n(?=(?:#.*\n|\s)*+(?:[\w.\"'-]+ ?[\w-]* ?[:=]|\1))(?s:(.*?))^(?:\1|\.\.\.)[ \t]*$", re.M
)
_FRONT_TITLE = re.compile(r"^title ?[:=] *[\"']?(\w.{0,200}?)[\"']?$", re.M)
# Named in the middle of a sentence, these would swallow the rest of the page.
_RAW_TEXT_TAG = re.compile(r"<(title|textarea|script|style|xmp|iframe|plaintext|noembed|noframes)\b", re.I)
_RULE = r"^[ \t]*(?:[-=~^*#+\"'`][ \t]*){3,}+$"
_RST_HEADING = re.compile(rf"(?:({_RULE})\n)?^([^\w\n]*+\w.*+)\n({_RULE})", re.MULTILINE)
_RST_MARKUP = (
    (r"^[ \t]*\.\. (?:_|index::|toctree::|highlight::|image::|\w+author::).*(?:\n[ \t]+\S.*)*", ""),
    (r"^[ \t]*\.\. [\w:-]+::", ""),
    (r"(?::[\w.:-]{1,30}:)?(`{1,2})[~!]?([^`]{1,300}?)(?:\s<[^`<>]{1,300}>)?\1_{0,2}", r"\2"),
    (r"(?<![\w*])(\*{1,2})(\w[^*\n]{0,200})\1(?![\w*])", r"\2"),
)


def read_blocks(path: Path) -> tuple[str, list[TextBlock]]:
    """The document's own heading, if it has one, and what a person reads in it."""
    try:
        return _read(path)
    except (UnicodeDecodeError, LookupError) as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def _read(path: Path) -> tuple[str, list[TextBlock]]:
    from sigmavortex.datasets.documents.html import decoded, html_blocks
    from sigmavortex.datasets.documents.pdf import pdf_blocks
    from sigmavortex.datasets.documents.word import word_as_html

    kind = path.suffix.lower()
    if kind == ".pdf":
        return "", pdf_blocks(path)
    if kind == ".docx":
        return html_blocks(word_as_html(path), str(path))
    if kind in (".html", ".htm", ".xhtml"):
        if path.stat().st_size > MAX_RECORD_CHARS:
            raise too_large(str(path))
        return html_blocks(decoded(path.read_bytes()), str(path))
    with path.open(encoding="utf-8-sig") as file:
        text = file.read(MAX_RECORD_CHARS + 1)
    if len(text) > MAX_RECORD_CHARS:
        raise too_large(str(path))
    kind = Path(path.name.lower().removesuffix(".txt")).suffix  # Sphinx publishes its sources as .rst.txt
    if kind in (".md", ".markdown"):
        return html_blocks(_markdown_as_html(text), str(path))
    return _restructured(text) if kind == ".rst" else ("", marked_blocks(text))


def _markdown_as_html(text: str) -> str:
    from markdown_it import MarkdownIt
    from mdit_py_plugins.dollarmath import dollarmath_plugin

    def inline_tag(_: Any, tokens: list[Any], at: int, *__: Any) -> str:
        return _RAW_TEXT_TAG.sub(r"&lt;\1", tokens[at].content)

    def formula(_: Any, tokens: list[Any], at: int, *__: Any) -> str:
        return html.escape(f"{tokens[at].markup}{tokens[at].content}{tokens[at].markup}")

    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    # The rule for blocks would search the rest of the file at each `$$` that is left open.
    parser.use(dollarmath_plugin, allow_space=False, allow_digits=False, double_inline=True).disable("math_block")
    parser.add_render_rule("math_inline", formula)
    parser.add_render_rule("math_inline_double", formula)
    parser.add_render_rule("html_inline", inline_tag)
    front = _FRONT_MATTER.match(text)
    title = found[1] if front and (found := _FRONT_TITLE.search(front[2])) else ""
    return f"<title>{html.escape(title)}</title><body>{parser.render(text[front.end() :] if front else text)}"


def _restructured(text: str) -> tuple[str, list[TextBlock]]:
    for pattern, replacement in _RST_MARKUP:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    blocks, start = [], 0
    levels: dict[tuple[bool, str], int] = {}  # each way to rule a heading is a level, in the order of first use
    for found in _RST_HEADING.finditer(text):
        level = levels.setdefault((bool(found[1]), found[3].strip()[0]), len(levels) + 1)
        blocks += [TextBlock(text[start : found.start()]), TextBlock(found[2].strip(), level)]
        start = found.end()
    blocks = [
        TextBlock(re.sub(_RULE, "", text, flags=re.M), level) for text, level in [*blocks, TextBlock(text[start:])]
    ]
    return next((block.text for block in blocks if block.level), ""), [block for block in blocks if block.text.strip()]
