"""The command that answers a question from one's own documents."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sigmavortex.commands.running import EXIT_FAILED_ROWS, Cache
from sigmavortex.terminal import plain
from sigmavortex.text import words

if TYPE_CHECKING:
    from sigmavortex.library.result import Result

_EXCERPT, _NEAREST = 300, 3
_SETS_THE_GATE = re.compile(r"sigma\b|calibrated\.null_from")


def ask(
    corpus: Annotated[
        list[Path],
        typer.Option(metavar="PATH", help="A folder, a document such as a PDF, or a table. May be repeated."),
    ],
    question: Annotated[
        str | None, typer.Argument(metavar="[QUESTION]", help="Without one, a prompt opens.", show_default=False)
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KEY=VALUE]...",
            help="Parameters, such as answer_check.least=0.9, reader=google/flan-t5-large or reader=null.",
            show_default=False,
        ),
    ] = None,
    system: Annotated[str | None, typer.Option(help="A built-in system or a YAML file.", show_default="ask")] = None,
    domain: Annotated[str | None, typer.Option(help="A domain preset, such as legal or code.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Show the question's way through the stages.")] = False,
    cache: Cache = None,
) -> None:
    """Answer questions from your documents, or say that they do not hold the answer."""
    from sigmavortex.jobs.job_file import parse_overrides
    from sigmavortex.library.pipeline import Pipeline, check_question

    settings = list(settings or [])
    if question is not None and _is_setting(question):
        settings, question = [question, *settings], None
    if question is not None:
        check_question(question)
    overrides, has_failed = parse_overrides(settings), False
    # Whoever sets the σ gate's parameters wants that gate.
    system = system or ("calibrated" if any(map(_SETS_THE_GATE.match, settings)) else "ask")
    with Pipeline(corpus, system, domain, settings=overrides, cache=cache) as pipeline:
        for note in pipeline.notes:
            typer.echo(plain(note), err=True)
        for text in _typed_questions() if question is None else [question]:
            result = pipeline.query(text)
            _show(result, as_json, explain)
            has_failed |= result.status == "failed"
    if has_failed:
        raise typer.Exit(EXIT_FAILED_ROWS)


def _is_setting(argument: str) -> bool:
    """A question may hold an equals sign too, but hardly right after the name of a parameter."""
    from sigmavortex.settings.configuration import Settings, full_name

    key = re.match(r"([\w.]+)=", argument)
    return key is not None and full_name(key[1]).partition(".")[0] in Settings.model_fields


def _typed_questions() -> Iterator[str]:
    """A question from each line. The prompt goes to standard error, so that the answers can be piped."""
    if is_terminal := sys.stdin.isatty():
        typer.echo("Type a question, or press Ctrl-D to leave.", err=True)
    while True:
        if is_terminal:
            typer.echo("\n? ", nl=False, err=True)
        if not (line := sys.stdin.readline()):
            return
        if words(line):
            yield line


def _show(result: "Result", as_json: bool, explain: bool) -> None:
    from rich.console import Console

    typer.echo(json.dumps(result.to_dict()) if as_json else plain(_in_words(result)))
    if explain:
        console = Console(stderr=as_json)
        console.rule()
        result.explain(console)


def _in_words(result: "Result") -> str:
    if result.status == "failed":
        return f"No answer: {result.error}."
    if result.status == "abstained":
        parts = [["The documents do not seem to answer this."], _nearest(result), _way_round(result)]
    else:
        parts = [_answer(result), _support(result), _passages(result)]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _nearest(result: "Result") -> list[str]:
    nearest = result.candidates.head(_NEAREST)
    lines = [
        line
        for title, text in zip(nearest["title"], nearest["text"], strict=True)
        for line in (f"- {title}".rstrip(), _excerpt(text))
    ]
    return ["These passages come nearest:", *lines] if lines else []


def _way_round(result: "Result") -> list[str]:
    switches = {"sigma": "sigma.n=null", "answer_check": "answer_check.least=0"}
    refused_by = set(result.candidates["dropped_by"])
    return [
        f"To get an answer all the same, add {switch}." for stage, switch in switches.items() if stage in refused_by
    ]


def _excerpt(text: str) -> str:
    return f"    {_on_one_line(text[:_EXCERPT])}{'…' if len(text) > _EXCERPT else ''}"


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def _answer(result: "Result") -> list[str]:
    if result.answer is None:
        return []
    cited = [each.sentence + (f" [{each.citation}]" if each.supported else "") for each in result.support]
    lines = [" ".join(cited) or result.answer or "The reader gave an empty answer."]
    if result.row["truncated"]:
        lines.append(
            f"The answer was cut off. Raise reader.max_new_tokens from {result.settings['reader.max_new_tokens']}."
        )
    return lines


def _support(result: "Result") -> list[str]:
    unsupported = [each.sentence for each in result.support if not each.supported]
    if result.delta_r is not None and result.row["support"] is not None and len(unsupported) == len(result.support):
        return ["No sentence of the documents was found to support this answer. Do not rely on it."]
    quotes = dict.fromkeys(quote for each in result.support for quote in each.quotes)
    lines = (
        ["Supported by:", *(f"  [{quote.citation}] {_on_one_line(quote.text)}" for quote in quotes)] if quotes else []
    )
    return lines + [f"Nothing was found to support: {sentence}" for sentence in unsupported]


def _passages(result: "Result") -> list[str]:
    """Where sentences are quoted, only the titles of their passages."""
    quoted, lines = {quote.citation for each in result.support for quote in each.quotes}, []
    for number, passage in enumerate(result.passages, 1):
        if not quoted or number in quoted:
            lines.append(f"[{number}] {passage.title}".rstrip())
        if not quoted:
            lines.append(_excerpt(passage.text))
    return lines
