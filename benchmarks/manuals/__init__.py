"""Model-written, model-labelled questions on pages of Debian's manuals. They were fixed before any was scored.

Each YAML file names its Debian package, its `use` (fitting or reporting), its `folder` and its `pages`. An `answered`
question has a list: the page, a few words of the passage that answers it (both may be null), and then the texts of
which a right answer holds one. The `unanswered` questions are on the same subject, but these pages do not answer them.
"""

from pathlib import Path
from typing import NamedTuple

import yaml

from sigmavortex.datasets.documents import read_documents
from sigmavortex.records import Passage
from sigmavortex.text import words


class Manual(NamedTuple):
    name: str
    use: str
    folder: str
    pages: list[str]
    answered: dict[str, list[str]]
    unanswered: list[str]

    @property
    def is_for_fitting(self) -> bool:
        return self.use == "fitting"

    @property
    def files(self) -> list[Path]:
        return [Path(self.folder, f"{page}.html") for page in self.pages]

    def is_right(self, question: str, answer: str) -> bool:
        return any(_holds(answer, text) for text in self.answered.get(question, [])[2:])

    def gold(self) -> dict[str, tuple[str, Passage]]:
        """By question, its answer and the passage that holds it."""
        passages = read_documents(self.files)
        return {
            question: (answer, passage)
            for question, (page, quoted, answer, *_) in self.answered.items()
            for passage in passages
            if quoted and f"{Path(page).name}.html" in passage.title and _holds(passage.text, quoted)
        }


def _holds(text: str, part: str) -> bool:
    return f" {' '.join(words(part))} " in f" {' '.join(words(text))} "


MANUALS = [
    Manual(path.stem, **yaml.safe_load(path.read_text())) for path in sorted(Path(__file__).parent.glob("*.yaml"))
]
