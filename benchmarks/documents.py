"""How much of a PDF's prose each reader recovers, and how many default chunks overrun the default encoder.

Debian publishes these manuals as both PDF and HTML, and the HTML's paragraphs are taken for the truth:

    pip install pypdf pdfminer.six
    apt-get download r-doc-pdf r-doc-html maint-guide bzip2-doc debian-policy debian-faq
    for package in *.deb; do dpkg -x $package manuals; done; gunzip -rf manuals
    python benchmarks/documents.py manuals
"""

import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

from lxml import html
from pdfminer.high_level import extract_text
from pypdf import PdfReader
from tokenizers import Tokenizer

from sigmavortex.datasets.documents import read_documents
from sigmavortex.datasets.documents.formats import read_blocks
from sigmavortex.settings.models import EncoderSpec

ENCODER_TOKENS = 256
MANUALS = {
    "R/doc/manual/R-data.pdf": "R-data.html",
    "doc/maint-guide/maint-guide.en.pdf": "html/*.html",
    "doc/bzip2/manual.pdf": "manual.html",
    "doc/debian-policy/fhs/fhs-3.0.pdf": "fhs-3.0.html",
    "doc/debian/FAQ/debian-faq.en.pdf": "*.en.html",
}
READERS: dict[str, Callable[[Path], str]] = {
    "sigmavortex": lambda path: " ".join(block.text for block in read_blocks(path)[1]),
    "pdfminer.six": extract_text,
    "pypdf": lambda path: "\n".join(page.extract_text() for page in PdfReader(path).pages),
}


def phrases(text: str) -> set[tuple[str, ...]]:
    """Every run of five words."""
    words = re.findall(r"[^\W\d_]+", text.lower())
    return {tuple(words[at : at + 5]) for at in range(len(words) - 4)}


def main(folder: Path) -> None:
    pages = {folder / name: sorted((folder / name).parent.glob(pattern)) for name, pattern in MANUALS.items()}
    for pdf, files in pages.items():
        truth = {each for file in files for p in html.parse(file).iter("p") for each in phrases(p.text_content())}
        for name, read in READERS.items():
            start, text = time.process_time(), read(pdf)
            seconds = time.process_time() - start
            print(f"{pdf.name:20} {name:13} {len(truth & phrases(text)) / len(truth):6.1%} {seconds:5.2f} s")
    tokenizer = Tokenizer.from_pretrained(EncoderSpec().name)
    tokenizer.no_truncation()
    passages = read_documents([*pages, *(file for files in pages.values() for file in files)])
    over = sum(len(tokenizer.encode(passage.content)) > ENCODER_TOKENS for passage in passages)
    print(f"{over} of {len(passages):,} chunks have over {ENCODER_TOKENS} tokens.")


if __name__ == "__main__":
    main(Path(sys.argv[1], "usr/share"))
