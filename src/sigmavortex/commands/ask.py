"""The command that answers a question from one's own documents."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sigmavortex.commands.running import EXIT_FAILED_ROWS, Cache
from sigmavortex.terminal import plain

if TYPE_CHECKING:
    from sigmavortex.library.result import Result

_EXCERPT = 300


def ask(
    question: Annotated[str, typer.Argument(metavar="QUESTION")],
    corpus: Annotated[
        list[Path],
        typer.Option(metavar="PATH", help="A folder, a document such as a PDF, or a table. May be repeated."),
    ],
    settings: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KEY=VALUE]...",
            help="Parameters, such as sigma.n=3, reader=google/flan-t5-large or reader=null.",
            show_default=False,
        ),
    ] = None,
    system: Annotated[str, typer.Option(help="A built-in system or a YAML file.")] = "calibrated",
    domain: Annotated[str | None, typer.Option(help="A domain preset, such as legal or code.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Show the question's way through the stages.")] = False,
    cache: Cache = None,
) -> None:
    """Answer a question from your documents, or say that they hold no evidence."""
    from rich.console import Console

    from sigmavortex.jobs.job_file import parse_overrides
    from sigmavortex.library.pipeline import Pipeline, check_question

    check_question(question)
    with Pipeline(corpus, system, domain, settings=parse_overrides(settings or []), cache=cache) as pipeline:
        result = pipeline.query(question)
    for note in pipeline.notes:
        typer.echo(plain(note), err=True)
    typer.echo(json.dumps(result.to_dict()) if as_json else plain(_in_words(result)))
    if explain:
        console = Console(stderr=as_json)
        console.rule()
        result.explain(console)
    if result.status == "failed":
        raise typer.Exit(EXIT_FAILED_ROWS)


def _in_words(result: "Result") -> str:
    if result.status == "failed":
        return f"No answer: {result.error}."
    if result.status == "abstained":
        gate = result.settings["sigma.n"] if result.settings["sigma.enabled"] else None
        if result.sigma is not None and gate is not None and result.sigma < gate:
            return (
                f"No evidence in the corpus: {result.sigma:.1f}σ, under the gate's {gate:g}σ.\n"
                "To have the likeliest passages read all the same, add sigma.n=null."
            )
        return "No evidence in the corpus."
    parts = [_answer(result), _support(result), _scores(result), _passages(result)]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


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
    if unsupported and len(unsupported) == len(result.support):
        return ["No sentence of the documents was found to support this answer. Do not rely on it."]
    quotes = dict.fromkeys(quote for each in result.support for quote in each.quotes)
    lines = ["Supported by:", *(f"  [{quote.citation}] {quote.text}" for quote in quotes)] if quotes else []
    return lines + [f"Nothing was found to support: {sentence}" for sentence in unsupported]


def _scores(result: "Result") -> list[str]:
    # Only where the whole question's evidence was scored is σ the question's own.
    subject = "Best passage" if result.row["evidence"] is None else "Evidence"
    scores = [] if result.sigma is None else [f"{subject} {result.sigma:.1f}σ"]
    scores += [] if result.delta_r is None else [f"ΔR {result.delta_r:.2f}"]
    return [", ".join(scores)] if scores else []


def _passages(result: "Result") -> list[str]:
    """Where sentences are quoted, only the titles of their passages."""
    quoted, lines = {quote.citation for each in result.support for quote in each.quotes}, []
    for number, passage in enumerate(result.passages, 1):
        if not quoted or number in quoted:
            lines.append(f"[{number}] {passage.title}".rstrip())
        if not quoted:
            lines.append(f"    {passage.text[:_EXCERPT]}{'…' if len(passage.text) > _EXCERPT else ''}")
    return lines
