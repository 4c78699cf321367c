"""A Word document as HTML."""

import io
import zipfile
from pathlib import Path
from typing import Any

import mammoth
from lxml import etree

from sigmavortex.datasets.documents.html import written_formula
from sigmavortex.datasets.limits import check_archive
from sigmavortex.errors import InputError

_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
_TEXT_PARTS = ("word/document.xml", "word/footnotes.xml", "word/endnotes.xml")
# Word's elements of an equation, by their names in MathML.
_FORMULAS = {"f": "mfrac", "sSup": "msup", "sSub": "msub", "sSubSup": "msubsup", "limLow": "munder"}


def word_as_html(path: Path) -> str:
    with path.open("rb") as file:
        try:
            check_archive(file, str(path))
            with zipfile.ZipFile(file) as archive, zipfile.ZipFile(shown := io.BytesIO(), "w") as copy:
                for name in dict.fromkeys(archive.namelist()):
                    if name.endswith((".xml", ".rels")):
                        copy.writestr(
                            name, _as_shown(archive.read(name)) if name in _TEXT_PARTS else archive.read(name)
                        )
            styles = "p[style-name='Title'] => h1:fresh"
            return mammoth.convert_to_html(shown, style_map=styles, convert_image=lambda _: []).value
        except InputError:
            raise
        except Exception as error:  # a damaged file can fail anywhere in the parser
            advice = "If it has a password or is an old .doc, save it as plain .docx."
            raise InputError(f"{path} cannot be read as a Word document: {error}. {advice}") from error


def _as_shown(xml: bytes) -> bytes:
    """Mammoth would keep hidden text and drop equations."""
    root = etree.fromstring(xml, etree.XMLParser(resolve_entities=False))
    for mark in root.findall(f".//{_WORD}r/{_WORD}rPr/{_WORD}vanish"):
        if mark.get(f"{_WORD}val") not in ("0", "false", "off"):
            mark.getparent().getparent().clear()
    for equation in root.findall(f".//{_MATH}oMathPara") + root.findall(f".//{_MATH}oMath"):
        text = _equation(equation)
        equation.clear()
        equation.tag = f"{_WORD}r"
        etree.SubElement(equation, f"{_WORD}t").text = text
    return etree.tostring(root)


def _equation(element: Any) -> str:
    name = etree.QName(element).localname
    parts = [_equation(child) for child in element.iterchildren(f"{_MATH}*") if not child.tag.endswith("Pr")]

    def sign(kind: str, default: str) -> str:
        found = element.find(f"{_MATH}{name}Pr/{_MATH}{kind}")
        return default if found is None else found.get(f"{_MATH}val", default)

    if name == "d":
        return f"{sign('begChr', '(')}{', '.join(parts)}{sign('endChr', ')')}"
    if name == "nary":  # a sum or an integral, with its limits
        return f"{written_formula('msubsup' if all(parts) else '', [sign('chr', '∫'), *parts[:-1]])} {parts[-1]}"
    if name == "rad":  # its degree comes first, and is empty for a square root
        return written_formula("mroot" if parts[1:] and parts[0] else "msqrt", parts[::-1])
    return element.text or "" if name == "t" else written_formula(_FORMULAS.get(name, ""), parts)
