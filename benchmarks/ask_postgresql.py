"""`ask` on pages of PostgreSQL 15's manual, with 20 questions that they answer and 20 that they do not.

    python benchmarks/ask_postgresql.py [FOLDER] [--cache DIR]

FOLDER holds the manual as HTML. By default it is where Debian's `postgresql-doc-15` puts it.
"""

import argparse
from pathlib import Path

import pandas as pd
import yaml

from sigmavortex import Pipeline
from sigmavortex.library.result import Result


def outcome(result: Result) -> str:
    if result.answer is None:
        return "refused"
    return "supported" if result.support and all(each.supported for each in result.support) else "flagged"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("/usr/share/doc/postgresql-doc-15/html"))
    parser.add_argument("--cache")
    arguments = parser.parse_args()
    listed = yaml.safe_load(Path(__file__).with_name("postgresql_questions.yaml").read_text())
    right_texts = listed["answered"] | {question: [] for question in listed["unanswered"]}
    with Pipeline([arguments.folder / f"{page}.html" for page in listed["pages"]], cache=arguments.cache) as pipeline:
        results = pipeline.query_batch(right_texts)
    rows = [
        {
            "question": result.question,
            "is_answerable": bool(texts),
            "sigma": result.sigma,
            "delta_r": result.delta_r,
            "outcome": outcome(result),
            "is_right": any(text.lower() in (result.answer or "").lower() for text in texts),
        }
        for result, texts in zip(results, right_texts.values(), strict=True)
    ]
    print(pd.DataFrame(rows).round(2).to_csv(index=False), end="")
