"""The commands that read data files without running a job."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from sigmavortex.errors import InputError
from sigmavortex.terminal import plain

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Columns = Annotated[
    list[str] | None,
    typer.Option(metavar="FIELD=NAME", help="Read a field from another column, or from a dotted path. Repeatable."),
]


def score(
    predictions: Annotated[Path, typer.Argument(help="An official prediction file, or JSON Lines with `prediction`.")],
    dataset: Annotated[
        str, typer.Option(help="Whose official scorer: nq, hotpotqa, musique, 2wiki, triviaqa, squad, or general.")
    ],
    gold: Annotated[Path | None, typer.Option(help="The questions with their answers, if the file lacks them.")] = None,
    column: Columns = None,
    as_json: AsJson = False,
) -> None:
    """Score predicted answers as the data set's official scorer does."""
    from sigmavortex.results.predictions import score_predictions

    scores = asdict(score_predictions(predictions, dataset, gold, _mapping(column)))
    _show({name: value for name, value in scores.items() if value is not None}, as_json)


def inspect(
    file: Annotated[Path, typer.Argument(help="Questions, passages, judgments, documents or a data set's card.")],
    corpus: Annotated[Path | None, typer.Option(help="Look up the questions' gold passages in this corpus.")] = None,
    qrels: Annotated[Path | None, typer.Option(help="The judgments of these questions.")] = None,
    column: Columns = None,
    split: Annotated[str | None, typer.Option(help="The split of a BEIR or hub folder.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook that holds the questions.")] = None,
    chunk_words: Annotated[int | None, typer.Option(min=1, help="Cut passages of more words into chunks.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what is understood of a data file."""
    from sigmavortex.datasets.inspection import describe
    from sigmavortex.datasets.spec import CARD_SUFFIXES, DatasetSpec

    source = {"card" if file.suffix in CARD_SUFFIXES else "path": file, "name": "inspected"}
    options = {"corpus": corpus, "qrels": qrels, "split": split, "sheet": sheet, "chunk_words": chunk_words}
    given = {name: value for name, value in (options | {"columns": _mapping(column)}).items() if value}
    description = describe(DatasetSpec.model_validate(source | given))
    _show(description, as_json)
    if description["questions"] and not description["passages"] and not as_json:
        typer.echo("\nThere are no passages to search. In a job, add `corpus: PATH` to this data set.")


def _mapping(entries: list[str] | None) -> dict[str, str]:
    if any("=" not in entry for entry in entries or []):
        raise InputError("Write --column as FIELD=NAME, such as --column question=Prompt.")
    return dict(entry.split("=", 1) for entry in entries or [])


def _show(values: dict[str, Any], as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(values))
        return
    for name, value in values.items():
        if isinstance(value, dict):
            typer.echo(_line(name, "" if value else None))
            for key, entry in value.items():
                typer.echo(_line(f"  {key}", entry))
        elif isinstance(value, list):
            typer.echo(_line(name, ", ".join(value) or None, longest=2000))
        else:
            typer.echo(_line(name, value))


def _line(name: str, value: Any, longest: int = 200) -> str:
    text = f"{value:.4f}" if isinstance(value, float) else "none" if value is None else str(value)
    return f"{name.replace('_', ' '):<33} {plain(' '.join(text.split())[:longest])}".rstrip()
