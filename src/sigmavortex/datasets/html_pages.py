"""The heading and prose of an HTML page."""

import warnings

from bs4 import BeautifulSoup, UnusualUsageWarning

_UNSEEN = "head, script, style, template, noscript, svg, [hidden]"
# The last three are how DocBook, which makes many manuals, marks its menus.
_MENUS = "nav, body > header, body > footer, [role=navigation], .navheader, .navfooter, div.toc"
_BLOCKS = "p, div, li, dl, dd, tr, pre, blockquote, section, article, figcaption, caption, h1, h2, h3, h4, h5, h6"
# Stands for the end of a paragraph while the page's own line breaks, which mean nothing, are removed.
_BREAK = "\u2029"


def html_prose(content: bytes) -> tuple[str, str]:
    """A table's row is one paragraph, and a defined term opens the paragraph that defines it."""
    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        page = BeautifulSoup(content, "html.parser")
    title = page.title.get_text() if page.title else ""
    for element in page.select(f"{_UNSEEN}, {_MENUS}"):
        element.extract()
    main = page.select_one("main, [role=main]") or page
    heading = first.get_text() if (first := main.select_one("h1")) else title
    for element in main.select(_BLOCKS):
        if not (element.name != "tr" and element.find_parent("tr")):
            element.append(_BREAK)
            if element.name != "dd" and not element.find_parent("dd"):
                element.insert(0, _BREAK)
    for element in main.select("br, dt, td, th"):
        element.insert_after({"br": " ", "dt": ": "}.get(element.name, " | "))
    paragraphs = (" ".join(text.split()).strip("| ") for text in main.get_text().split(_BREAK))
    return " ".join(heading.split()).rstrip("¶# "), "\n\n".join(filter(None, paragraphs))
