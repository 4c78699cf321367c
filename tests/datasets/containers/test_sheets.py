import zipfile
from datetime import datetime, time, timedelta

import openpyxl
import pytest

from sigmavortex.datasets.loading import load_dataset, load_questions
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError


@pytest.fixture
def workbook(tmp_path):
    """Saves sheets of rows. A cell that is a pair has a value and a number format."""

    def save(*merged, **sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row_number, row in enumerate(rows, 1):
                for column, cell in enumerate(row, 1):
                    value, number_format = cell if isinstance(cell, tuple) else (cell, "General")
                    sheet.cell(row_number, column, value).number_format = number_format
        for cells in merged:
            sheet.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_a_cell_is_the_text_that_the_sheet_shows(workbook):
    cells = [1931, 0.1 + 0.2, (0.07, "0%"), (7, "000"), (datetime(2018, 5, 18), "d-mmm-yy"), True, "a_x000D_\nb", None]
    rows = [["Our questions"], [], [None, "Question", "Answer"], *([None, "Why?", cell, "a remark"] for cell in cells)]
    questions = load_questions(DatasetSpec(path=workbook(Data=rows)))
    assert [question.answers[:1] for question in questions] == [
        *[("1931",), ("0.3",), ("7%",), ("007",), ("2018-05-18",), ("yes",), ("a\r\nb",), ()]
    ]


def test_one_workbook_can_hold_the_questions_and_the_corpus(workbook):
    path = workbook(
        About=[["Read me"]],
        Passages=[["id", "text"], [1, "One."], [2, "Two."]],
        Asked=[["question", "gold_id"], ["Q?", 2]],
    )
    dataset = load_dataset(DatasetSpec(path=path, corpus=path))
    assert dataset.questions[0].gold_ids == (list(dataset.passages())[1].id,)


def test_two_sheets_of_questions_need_a_choice(workbook):
    path = workbook(Easy=[["question"], ["A?"]], Hard=[["question"], ["B?"]])
    assert load_questions(DatasetSpec(path=path, sheet="Hard"))[0].text == "B?"
    with pytest.raises(InputError, match="'Easy' and 'Hard'"):
        load_questions(DatasetSpec(path=path))
    with pytest.raises(InputError, match="Did you mean 'Hard'"):
        load_questions(DatasetSpec(path=path, sheet="Hart"))


def test_numbers_and_times_have_their_formats(workbook):
    shown = {
        (12.5, '"$"#,##0.00'): "$12.50",
        (1200000, "#,##0"): "1,200,000",
        (4, '0" m"'): "4 m",
        (2.675, "0.00"): "2.68",
        (0.1234, "0.0%"): "12.3%",
        (-5, "#,##0.00_);[Red]\\(#,##0.00\\)"): "(5.00)",
        (-5.5, "0.0#\\ [$€-407]"): "-5.5 €",
        (3, '_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"_);_(@_)'): "$3",
        (2500000, '0.0,,"M"'): "2.5M",
        (12345, "0.00E+00"): "1.23E+04",
        (1.5, "# ?/?"): "1 1/2",
        (5551234, "000\\-0000"): "555-1234",
        (1.25, 'General" kg"'): "1.25 kg",
        (time(9, 30), "h:mm"): "9:30",
        (time(14, 5), "h:mm\\ AM/PM"): "2:05 PM",
        (timedelta(hours=26, minutes=3), "[h]:mm"): "26:03",
        (datetime(1911, 3, 1), "[$-409]mmmm\\ yyyy;@"): "March 1911",
        (datetime(1911, 3, 5), "d-mmm"): "5-Mar",
    }
    path = workbook(
        Data=[["id", "question", "answer"], *([(1000 + at, "#,##0"), "Q?", cell] for at, cell in enumerate(shown))]
    )
    questions = load_questions(DatasetSpec(path=path))
    assert [question.answers[0] for question in questions] == list(shown.values())
    assert questions[0].id == "1000"


def test_merged_cells_and_errors(workbook):
    rows = [["question", "answer", "em"], ["A?", "Orsk", 1], ["B?", None, 1], ["C?", "#N/A", 0], ["Average", None, 0.7]]
    dataset = load_dataset(DatasetSpec(path=workbook("B2:B3", "A5:B5", Data=rows)), needs_corpus=False)
    assert [(each.text, each.answers) for each in dataset.questions] == [
        ("A?", ("Orsk",)),
        ("B?", ("Orsk",)),
        ("C?", ()),
    ]
    assert dataset.notes["merged_rows"] == 1


def test_a_row_past_excels_last_is_refused(workbook, tmp_path):
    with (
        zipfile.ZipFile(workbook(Data=[["question"], ["A?"]])) as book,
        zipfile.ZipFile(tmp_path / "far.xlsx", "w") as far,
    ):
        for name in book.namelist():
            far.writestr(name, book.read(name).replace(b'<row r="2"', b'<row r="2000000000"'))
    with pytest.raises(InputError, match="past Excel's limit"):
        load_questions(DatasetSpec(path=tmp_path / "far.xlsx"))
