"""The heading and prose of an HTML page."""

import re
import warnings
from itertools import zip_longest

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
from bs4.dammit import EncodingDetector

_UNSEEN = "head, script, style, template, noscript, svg, del, s, strike, [hidden]"
_HIDDEN_BY_STYLE = re.compile(r"display\s*:\s*none", re.I)
# The last three are how DocBook, which makes many manuals, marks its menus.
_MENUS = "nav, body > header, body > footer, [role=navigation], .navheader, .navfooter, div.toc"
_HEADINGS = "h1, h2, h3, h4, h5, h6"
_BLOCKS = f"p, div, li, dl, dd, tr, td, pre, blockquote, section, article, summary, figcaption, caption, {_HEADINGS}"
# Stands for the end of a paragraph while the page's own line breaks, which mean nothing, are removed.
_BREAK = "\u2029"
_ENDS_A_SENTENCE = re.compile(r"[.!?:。！？][\"'”’)\]]*$")


def html_prose(content: bytes) -> tuple[str, str]:
    """Each heading, item and row of a table becomes a sentence, since a passage keeps no line breaks.

    Raises UnicodeDecodeError or LookupError for a page that is neither in the encoding that it declares nor in UTF-8.
    """
    content, marked = EncodingDetector.strip_byte_order_mark(content)
    encoding = marked or EncodingDetector.find_declared_encoding(content, is_html=True) or "utf-8"
    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        # Browsers read Latin-1 as its Windows superset, and pages rely on that.
        page = BeautifulSoup(content.decode("cp1252" if encoding == "iso-8859-1" else encoding), "lxml")
    title = page.title.get_text() if page.title else ""
    for element in [*page.select(f"title, {_UNSEEN}, {_MENUS}"), *page.find_all(style=_HIDDEN_BY_STYLE)]:
        element.extract()
    main = page.select_one("main, [role=main]") or page
    heading = first.get_text() if (first := main.select_one("h1")) else title
    _mark_structure(main)
    paragraphs = filter(None, map(_on_one_line, main.get_text().split(_BREAK)))
    prose = (text if _ENDS_A_SENTENCE.search(text) else f"{text}." for text in paragraphs)
    return _on_one_line(heading), "\n\n".join(prose)


def _on_one_line(text: str) -> str:
    """Without the mark with which Sphinx links to a heading."""
    return " ".join(text.split()).rstrip("¶ ")


def _mark_structure(main: Tag) -> None:
    for element in main.select("sup"):
        if re.fullmatch(r"[-−]?\d+", element.get_text()):
            element.insert(0, "^")
    for element in main.select("br"):
        element.replace_with(" ")
    for element in main.select(_BLOCKS):
        element.append(_BREAK)
        # A defined term opens the paragraph that defines it.
        if element.name != "dd" and not element.find_parent("dd"):
            element.insert(0, _BREAK)
    for element in main.select("dt"):
        element.string = f"{_on_one_line(element.get_text())}: "
    for table in main.select("table"):
        # A table with headings or other tables in it only lays the page out.
        if not table.select_one(f"table, {_HEADINGS}"):
            _spell_out_rows(table)


def _spell_out_rows(table: Tag) -> None:
    """Each cell follows the name of its column, as in "Name: int, Size: 4 bytes"."""
    names: list[str] = []
    rows = table.select("tr")
    for number, row in enumerate(rows):
        cells = row.find_all(["td", "th"], recursive=False)
        texts = [_on_one_line(cell.get_text()) for cell in cells]
        if number == 0 and len(rows) > 1 and all(cell.name == "th" for cell in cells):
            names, row.string = texts, ""
            continue
        named = zip_longest(texts, names if len(names) == len(texts) else [])
        row.string = _BREAK + ", ".join(f"{name}: {text}" if name else text for text, name in named if text) + _BREAK
