"""The heading and blocks of an HTML page."""

import re
from collections.abc import Iterator
from typing import Any

from bs4.dammit import EncodingDetector
from lxml import etree

from sigmavortex.datasets.corpora.chunks import TextBlock
from sigmavortex.datasets.documents.html_tables import spelt_out_rows
from sigmavortex.datasets.limits import MAX_RECORD_CHARS, too_large
from sigmavortex.errors import InputError
from sigmavortex.text import as_sentence

Element = Any
# The parser's own limit is 2,048.
_MAX_DEPTH = 2_000
_LEVELS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = {
    *("p", "div", "li", "ul", "ol", "dl", "dt", "table", "tr", "td", "th", "caption", "pre", "blockquote", "hr"),
    *("main", "section", "article", "aside", "header", "footer", "details", "summary", "figcaption", "address"),
    *("legend", "center", *_LEVELS),
}
# Inline, but shown apart from their neighbours.
_SPACED = {"br", "img", "button", "label", "option", "text", "dd", "mtd", "mspace"}
_UNSEEN = {"title", "script", "style", "template", "noscript", "iframe", "del", "s", "strike", "desc", "metadata", "rp"}
# DocBook's menus, Sphinx's links to a heading, and KaTeX's second copy of a formula.
_UNREAD_CLASSES = {"navheader", "navfooter", "headerlink", "katex-html"}
_HIDDEN_BY_STYLE = re.compile(r"display\s*:\s*none", re.I)
_PANEL = re.compile(r"\b(tab(?!le)|accordion|collaps|spoiler|until-found)", re.I)
# How MathML's elements are written on one line.
_FORMULAS = {
    "mfrac": "{}/{}",
    "mroot": "{}^(1/{})",
    "msup": "{}^{}",
    "msub": "{}_{}",
    "munder": "{}_{}",
    "msubsup": "{}_{}^{}",
    "munderover": "{}_{}^{}",
}


def decoded(content: bytes) -> str:
    """Raises UnicodeDecodeError or LookupError unless the page is in the encoding that it declares, or in UTF-8."""
    content, marked = EncodingDetector.strip_byte_order_mark(content)
    encoding = marked or EncodingDetector.find_declared_encoding(content, is_html=True) or "utf-8"
    # Browsers read Latin-1 as its Windows superset, and pages rely on that.
    return content.decode("cp1252" if encoding == "iso-8859-1" else encoding)


def html_blocks(source: str, name: str) -> tuple[str, list[TextBlock]]:
    """Each paragraph, item and row of a table ends as a sentence does, since a passage keeps no line breaks."""
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    # Browsers show what follows these tags, and the parser would drop it.
    page = etree.fromstring(re.sub(r"</(body|html)\s*>", "", source, flags=re.I).encode(errors="replace"), parser)
    if page is None:
        return "", []
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        raise InputError(f"{name} is nested deeper than the limit of {_MAX_DEPTH:,} elements. Close its tags.")
    title = _on_one_line(page.findtext("head/title") or "")
    _remove_unread(page)
    blocks, size = [], 0
    for block in _page_blocks(page):
        # A table's rows repeat its header, so a small page can hold much text.
        if (size := size + len(block.text)) > MAX_RECORD_CHARS:
            raise too_large(name)
        blocks.append(block if block.level else TextBlock(as_sentence(block.text)))
    return next((block.text for block in blocks if block.level == 1), title), blocks


def _remove_unread(page: Element) -> None:
    """Removes menus, and what a reader cannot get to. A hidden panel stays, since a click shows it."""
    links = page.xpath("//@aria-controls | //@href | //@data-target | //@data-bs-target | //@onclick")
    targets = set(re.findall(r"[\w-]+", " ".join(links)))
    walk = etree.iterwalk(page, events=("start",))
    for _, element in walk:
        tag, classes, role = element.tag, element.get("class", ""), element.get("role", "")
        is_hidden = "hidden" in element.attrib or _HIDDEN_BY_STYLE.search(element.get("style", ""))
        is_lost = is_hidden and not (
            tag in ("html", "body")  # until a script shows the page
            or element.get("id") in targets
            or _PANEL.search(f"{classes} {role} {element.get('hidden')}")
            or element.find("math") is not None  # Wikipedia hides a formula, and shows a picture of it
        )
        is_margin = tag in ("header", "footer") and element.getparent().tag == "body" and element.find(".//h1") is None
        is_menu = tag == "nav" or role == "navigation" or is_margin or (tag == "div" and "toc" in classes.split())
        # The arrow that leads back from a footnote.
        is_menu |= tag == "a" and (element.text or "").startswith(("↩", "↑")) and len(element.text) < 3
        if is_lost or is_menu or tag in _UNSEEN or _UNREAD_CLASSES.intersection(classes.split()):
            walk.skip_subtree()
            element.text, element[:] = None, []  # an emptied cell keeps its place in the table


def _page_blocks(page: Element) -> Iterator[TextBlock]:
    """Those of the page's main part, where it marks one."""
    parts, walk = [], etree.iterwalk(page, events=("start",))
    for _, element in walk:
        if element.tag == "main" or element.get("role") == "main":
            parts.append(element)
            walk.skip_subtree()
    for part in parts or [page]:
        yield from _blocks(part)


def _blocks(root: Element) -> Iterator[TextBlock]:
    pieces: list[str] = []
    # A defined term opens the paragraph that defines it.
    term, heading = "", None
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        tag = element.tag
        text = ""
        if tag in _BLOCKS and heading in (None, element):
            text, pieces = _on_one_line("".join(pieces)), []
        if text:
            if heading is not None:
                yield from [TextBlock(term)] if term else []
                yield TextBlock(text, _LEVELS[tag])
                term = ""
            elif tag == "dt" and event == "end":
                term += f"{text.removesuffix(':')}: "
            else:
                yield TextBlock(term + text)
                term = ""
        pieces.append(" " if tag in _SPACED or tag in _BLOCKS else "")
        if event == "end":
            heading = None if heading is element else heading
            pieces.append(element.tail or "" if element is not root else "")
        elif tag == "table" and _holds_data(element):
            yield from [TextBlock(term)] if term else []
            yield from map(TextBlock, spelt_out_rows(element, _text))
            term = ""
            walk.skip_subtree()
        elif tag == "math":
            pieces.append(f" {_formula(element)} ")
            walk.skip_subtree()
        else:
            heading = element if heading is None and tag in _LEVELS else heading
            pieces += [_raised_mark(element) if tag == "sup" else "", element.text or ""]
    if text := _on_one_line(term + "".join(pieces)):
        yield TextBlock(text)


def _text(element: Element) -> str:
    return " ".join(block.text for block in _blocks(element))


def _holds_data(table: Element) -> bool:
    """A table with headings or other tables in it only lays the page out, and one with loose text is no grid."""
    if next(table.iterdescendants("table", *_LEVELS), None) is not None:
        return False
    in_cells = (text for cell in table.iter("caption", "td", "th") for text in cell.itertext())
    return len("".join("".join(in_cells).split())) == len("".join("".join(table.itertext()).split()))


def _raised_mark(element: Element) -> str:
    """What keeps an exponent or a footnote's number from joining the word before it."""
    text = element.text or ""
    if element.getparent().tag == "a" or (len(element) and element[0].tag == "a"):
        return " "
    text = text or (element[0].text or "" if len(element) else "")
    return "^" if re.match(r"[-−+]?\w", text) and text not in ("st", "nd", "rd", "th", "TM") else ""


def _formula(element: Element, depth: int = 0) -> str:
    if not len(element) or depth > 50:
        return "".join(element.itertext()).strip()
    parts = [_formula(child, depth + 1) for child in element]
    return parts[0] if element.tag == "semantics" else written_formula(element.tag, parts)


def written_formula(tag: str, parts: list[str]) -> str:
    """A MathML element on one line, given its children."""
    if (form := _FORMULAS.get(tag)) and form.count("{}") == len(parts):
        return form.format(*(f"({part})" if re.search(r".[ /+−-]", part) else part for part in parts))
    text = " ".join(filter(None, parts))
    return f"√({text})" if tag == "msqrt" else text


def _on_one_line(text: str) -> str:
    """Without soft hyphens and spaces of no width, which would split a word for search."""
    return " ".join(re.sub("[\xad\u200b]", "", text).split())
