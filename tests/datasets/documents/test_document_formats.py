"""Each kind of document gives the words that a person sees."""

import io
import zipfile

import pytest

from sigmavortex.datasets.documents import read_documents
from sigmavortex.errors import InputError


@pytest.fixture
def read(write):
    return lambda name, content: " | ".join(passage.text for passage in read_documents(write(name, content)))


def pdf(*pages):
    """A page is a list of (x, y, text) or (x, y, text, size), in the order in which it is stored."""
    objects = ["<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"]
    for page in pages:
        drawn = "\n".join(f"BT /F {size[0] if size else 11} Tf {x} {y} Td ({text}) Tj ET" for x, y, text, *size in page)
        objects.append(f"<</Length {len(drawn)}>>stream\n{drawn}\nendstream")
        fonts = "/Resources<</Font<</F 3 0 R>>>>"
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]{fonts}/Contents {len(objects)} 0 R>>")
    kids = " ".join(f"{5 + 2 * number} 0 R" for number in range(len(pages)))
    objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"
    body = "".join(f"{number} 0 obj\n{content}\nendobj\n" for number, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode("latin-1")


def lines(*texts):
    return [(60, 700 - 14 * number, text) for number, text in enumerate(texts)]


def test_a_pdf_has_whole_words(read):
    page = lines("A \xaelter stops over\xafow. Its engi-", "neer has a by-pass, and a second by-", "pass.")
    assert read("a.pdf", pdf(page)) == "A filter stops overflow. Its engineer has a by-pass, and a second by-pass."


def test_a_pdf_loses_its_running_heads_and_keeps_its_headings(read):
    first = [(60, 760, "Weir Handbook"), (60, 700, "Depths", 16), (60, 670, "The pool's depth is"), (300, 40, "Page 7")]
    second = [(60, 760, "Weir Handbook"), (60, 700, "4 metres."), (300, 40, "Page 8")]
    assert read("a.pdf", pdf(first, second)) == "Depths:\nThe pool’s depth is 4 metres."


def test_rows_at_the_top_of_each_page_are_no_running_heads(read):
    assert (
        read("a.pdf", pdf(lines("Gate 1", "is shut."), lines("Gate 2", "is shut.")))
        == "Gate 1 is shut. Gate 2 is shut."
    )


def test_prose_is_read_by_column_and_a_table_by_row(read):
    def across(*rows):
        return pdf(
            [(x, 700 - 14 * at, text) for at, row in enumerate(rows) for x, text in zip((60, 330), row, strict=True)]
        )

    prose = across(("The weir at Orsk holds", "The bridge at Pell has"), ("four metres of water.", "two tracks on it."))
    assert (
        read("a.pdf", prose) == "The weir at Orsk holds four metres of water. The bridge at Pell has two tracks on it."
    )
    assert read("b.pdf", across(("Orsk", "4 m"), ("Pell", "6 m"))) == "Orsk 4 m. Pell 6 m."


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (
            "<tr><th>Weir<th>Year<tr><td rowspan=2>Orsk<td>1911<tr><td>1950",
            "Weir: Orsk, Year: 1911. Weir: Orsk, Year: 1950.",
        ),
        (
            "<tr><th rowspan=2>Weir<th colspan=2>Depth<tr><th>May<th>June"
            "<tr><td>Orsk<td>4<td>4<tr><td>Pell<td colspan=2>6",
            "Weir: Orsk, Depth May: 4, Depth June: 4. Weir: Pell, Depth May and Depth June: 6.",
        ),
        ("<tr><th>A<th>B<tr><th colspan=2>North<tr><td><td>2<tr><th>C<th>D<tr><td>3<td>4", "North. B: 2. C: 3, D: 4."),
        ("<tr><th>Born<td>1911<tr><th>Died<td>1950", "Born: 1911. Died: 1950."),
        ("<tr><td><th>May<tr><th>Orsk<td>4", "Orsk, May: 4."),
        ("<caption>Depths</caption><tr><td><b>Weir</b><td><b>m</b><tr><td>Orsk<td>4", "Depths. Weir: Orsk, m: 4."),
        ("<tr><th>Only<th>Names", "Only: Names."),
        ("<tr><td colspan=999999 rowspan=999999>Wide<tr><td>Next", "Wide. Wide, Next."),
    ],
)
def test_each_cell_is_named_by_its_own_column(read, rows, expected):
    assert read("a.html", f"<table>{rows}</table>") == expected


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<p>One</p><div role=tabpanel hidden>Two</div><p hidden>No</p>", "One. Two."),
        ("<button aria-controls=a>Why?</button><div id=a style='display:none'>So.</div>", "Why? So."),
        ("<body><main>One</main><main>Two</main><footer>No</footer>", "One. Two."),
        ("<html><body><p>One</p></body></html><p>Two", "One. Two."),
        ("<p>H<sub>2</sub>O, x<sup>n</sup>, 2<sup>nd</sup>, 1911<sup><a href=#n>3</a></sup>", "H2O, x^n, 2nd, 1911 3."),
        ("<p>Is<math><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><mn>2</mn></mfrac></math>", "Is (a + 1)/2."),
        ("<svg><desc>No</desc><text>Inlet</text><text>Out&shy;let</text></svg>", "Inlet Outlet."),
        ("<div>" * 1000 + "Deep", "Deep."),
    ],
)
def test_a_page_gives_what_its_reader_can_get_to(read, page, expected):
    assert read("a.html", page) == expected


def test_pages_past_the_limits_are_refused(read):
    with pytest.raises(InputError, match="nested deeper"):
        read("a.html", "<div>" * 64_000 + "Deep")
    with pytest.raises(InputError, match="over the limit"):
        read("b.html", f"<table><tr><th>{'word ' * 20_000}<th>b" + "<tr><td>1<td>2" * 1000)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("| Weir | Depth |\n|---|--:|\n| Orsk | 4 m |", "Weir: Orsk, Depth: 4 m."),
        (
            "<!-- 9 > 8 -->\n<style>p {color: red}</style>\n\n<p>Caf&eacute; ~~shut~~</p>\n\n~~No~~ Yes",
            "Café ~~shut~~. Yes.",
        ),
        ("+++\ndraft = true\n+++\nText.", "Text."),
        ("---\n# A comment\n\ntags:\n  - a\n\nlast edit: x\n---\nText.", "Text."),
        ("---\n\nText.\n\n---\n\nMore.", "Text. More."),
        ("It is $a*b*c$, for $5 or $6.", "It is $a*b*c$, for $5 or $6."),
        ("$$\na*b*c\n$$\n\n$$ Open\n\nMore.", "$$ a*b*c $$. $$ Open. More."),
        ("Set the <title> tag.\n\nThen save.", "Set the <title> tag. Then save."),
    ],
)
def test_markdown_is_read_as_it_is_rendered(read, text, expected):
    assert read("a.md", text) == expected


def test_front_matter_gives_the_title(write):
    assert read_documents(write("a.md", '---\ntitle: "Fees"\n---\nText.'))[0].title == "Fees (a.md)"


def test_restructured_text_has_sections(read):
    assert (
        read("a.rst", "====\nWeir\n====\n\nOld.\n\nFees\n====\n\nTolls\n-----\n\nNone.")
        == "Old. | Fees > Tolls:\nNone."
    )


def word_file(body):
    spaces = "http://schemas.openxmlformats.org"
    names = f'xmlns:w="{spaces}/wordprocessingml/2006/main" xmlns:m="{spaces}/officeDocument/2006/math"'
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", f"<w:document {names}><w:body>{body}</w:body></w:document>")
    return file.getvalue()


def run(text, marks=""):
    return f"<w:r><w:rPr>{marks}</w:rPr><w:t>{text}</w:t></w:r>"


def test_a_word_file_shows_its_equations_and_not_its_hidden_text(read):
    top, bottom = (f"<m:r><m:t>{text}</m:t></m:r>" for text in ("a+1", "2"))
    half = f"<m:oMath><m:f><m:fPr/><m:num>{top}</m:num><m:den>{bottom}</m:den></m:f></m:oMath>"
    assert (
        read("a.docx", word_file(f"<w:p>{run('It is ')}{run('not ', '<w:vanish/>')}{half}</w:p>")) == "It is (a+1)/2."
    )


def test_a_word_file_has_headings_tables_and_its_changes_accepted(read):
    def row(*cells, marks=""):
        return f"<w:tr>{''.join(f'<w:tc><w:p>{run(cell, marks)}</w:p></w:tc>' for cell in cells)}</w:tr>"

    body = (
        f'<w:p><w:pPr><w:pStyle w:val="Heading2"/></w:pPr>{run("Depths")}</w:p>'
        f"<w:p>{run('It opened in ')}<w:del>{run('1910')}</w:del><w:ins>{run('1911')}</w:ins></w:p>"
        f"<w:tbl>{row('Weir', 'Depth', marks='<w:b/>')}{row('Orsk', '4 m')}</w:tbl>"
    )
    assert read("a.docx", word_file(body)) == "Depths:\nIt opened in 1911. Weir: Orsk, Depth: 4 m."
    with pytest.raises(InputError, match="unpacks to over the limit"):
        read("b.docx", word_file(" " * 40_000_000))
