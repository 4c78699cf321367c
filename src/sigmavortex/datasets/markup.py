"""The heading and prose of a text, Markdown, reStructuredText, HTML or PDF file."""

import re
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from sigmavortex.datasets.limits import MAX_RECORD_CHARS, too_large
from sigmavortex.errors import InputError

SUFFIXES = (".txt", ".text", ".md", ".markdown", ".rst", ".html", ".htm", ".xhtml", ".pdf")

_FRONT_MATTER = re.compile(r"\A---\n(?:[\w-]+:.*\n(?:[ \t-].*\n)*?)+?---\n")
_RULE = r"^[ \t]*(?:[-=~^*#+\"'`][ \t]*){3,}+$"
_RST_HEADING = re.compile(rf"^(.*)\n{_RULE}", re.MULTILINE)
_RST_MARKUP = (
    (r"^[ \t]*\.\. (?:_|index::|toctree::|highlight::|image::|\w+author::).*(?:\n[ \t]+\S.*)*", ""),
    (r"^[ \t]*\.\. [\w:-]+::", ""),
    (r"(?::[\w.:-]{1,30}:)?(`{1,2})[~!]?([^`]{1,300}?)(?:\s<[^`<>]{1,300}>)?\1_{0,2}", r"\2"),
    (r"(?<![\w*])(\*{1,2})(\w[^*\n]{0,200})\1(?![\w*])", r"\2"),
)


def read_prose(path: Path) -> tuple[str, str]:
    """The first heading, if the format has headings, and the text with a blank line between paragraphs."""
    kind = Path(path.name.lower().removesuffix(".txt")).suffix  # Sphinx publishes its sources as .rst.txt
    try:
        if path.suffix.lower() == ".pdf":
            return "", _pdf(path)
        if path.suffix.lower() in (".html", ".htm", ".xhtml"):
            return _html(path)
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_RECORD_CHARS + 1)
    except (UnicodeDecodeError, LookupError) as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    if len(text) > MAX_RECORD_CHARS:
        raise too_large(str(path))
    if kind in (".md", ".markdown"):
        return _markdown(text)
    return _restructured(text) if kind == ".rst" else ("", text)


def _markdown(text: str) -> tuple[str, str]:
    tokens = MarkdownIt("commonmark").parse(_FRONT_MATTER.sub("", text))
    headings = (_visible(tokens[at + 1]) for at, token in enumerate(tokens) if token.tag == "h1" and token.nesting > 0)
    return next(headings, ""), "\n\n".join(filter(None, map(_visible, tokens)))


def _visible(token: Token) -> str:
    if token.children:
        return "".join(map(_visible, token.children))
    if token.type.startswith("html"):
        return re.sub(r"<[^<>]*>", " ", token.content)
    return "\n" if token.type.endswith("break") else token.content


def _restructured(text: str) -> tuple[str, str]:
    for pattern, replacement in _RST_MARKUP:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    heading = next((found[1].strip() for found in _RST_HEADING.finditer(text) if found[1].strip()), "")
    return heading, re.sub(_RULE, "", text, flags=re.MULTILINE)


def _html(path: Path) -> tuple[str, str]:
    from sigmavortex.datasets.html_pages import html_prose

    if path.stat().st_size > MAX_RECORD_CHARS:
        raise too_large(str(path))
    return html_prose(path.read_bytes())


def _pdf(path: Path) -> str:
    from pypdf import PdfReader

    text = ""
    try:
        for page in PdfReader(path).pages:
            text += f"{page.extract_text()}\n"
            if len(text) > MAX_RECORD_CHARS:
                break
    except Exception as error:  # a damaged file can fail anywhere in the parser
        raise InputError(f"{path} cannot be read as a PDF: {error}") from error
    if len(text) > MAX_RECORD_CHARS:
        raise too_large(str(path))
    return text.encode(errors="replace").decode()
