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
        typer.Option(metavar="PATH", help="A folder, a text, Markdown or PDF file, or a table. May be repeated."),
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
    significance = "" if result.sigma is None else f"{result.sigma:.1f}σ"
    if result.status == "abstained":
        gate = result.settings["sigma.n"] if result.settings["sigma.enabled"] else None
        is_under = result.sigma is not None and gate is not None and result.sigma < gate
        return "No evidence in the corpus" + (f": {significance}, under the gate's {gate:g}σ." if is_under else ".")
    cited = [each.sentence + (f" [{each.citation}]" if each.citation else "") for each in result.support]
    lines = [] if result.answer is None else [" ".join(cited) or result.answer, ""]
    scores = [significance and f"Evidence {significance}", "" if result.delta_r is None else f"ΔR {result.delta_r:.2f}"]
    lines += filter(None, [", ".join(filter(None, scores))])
    for number, passage in enumerate(result.passages, 1):
        excerpt = passage.text if len(passage.text) <= _EXCERPT else f"{passage.text[:_EXCERPT]}…"
        lines += [f"[{number}] {passage.title}".rstrip(), f"    {excerpt}"]
    return "\n".join(lines).rstrip()
