from datetime import datetime

import openpyxl
import pytest

from sigmavortex.datasets.loading import load_dataset, load_questions
from sigmavortex.datasets.spec import DatasetSpec
from sigmavortex.errors import InputError


@pytest.fixture
def workbook(tmp_path):
    """Saves sheets of rows. A cell that is a pair has a value and a number format."""

    def save(**sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row_number, row in enumerate(rows, 1):
                for column, cell in enumerate(row, 1):
                    value, number_format = cell if isinstance(cell, tuple) else (cell, "General")
                    sheet.cell(row_number, column, value).number_format = number_format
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
