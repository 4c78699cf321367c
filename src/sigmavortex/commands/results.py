"""The commands that read run folders."""

from typing import Annotated

import typer

from sigmavortex.errors import InputError
from sigmavortex.terminal import plain

# Text, not Path, which would turn s3://bucket into s3:/bucket.
Folder = Annotated[str, typer.Argument(metavar="DIR", help="A run folder, local or s3://.")]
System = Annotated[str | None, typer.Option(help="Only this system, or the configuration with this label.")]
Dataset = Annotated[str | None, typer.Option(help="Only this data set.")]


def report(
    folders: Annotated[list[str], typer.Argument(metavar="DIR...", help="Run folders. The first is the reference.")],
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Default: the run's folder, or comparison/ in the first run's.")
    ] = None,
) -> None:
    """Build the HTML report, with its figures and tables as files. Several runs are compared."""
    from sigmavortex.results.derived_files import COMPARISON_FOLDER, refuse_links
    from sigmavortex.results.run_folder import RunFolder
    from sigmavortex.storage import Location

    runs = [RunFolder(folder) for folder in folders]
    from sigmavortex.results.report import write_report  # after the check, as matplotlib is slow to import

    place = Location.of(out or runs[0].location)
    if len(runs) > 1 and not out:
        refuse_links(place, [COMPARISON_FOLDER])
        place /= COMPARISON_FOLDER
    for run in runs:
        for warning in run.warnings:
            typer.echo(plain(f"{run.location.name}: {warning}"), err=True)
    try:
        page = write_report(runs, place)
    except OSError as error:
        raise InputError(f"The report cannot be written in {place}: {error}. Choose a folder with --out.") from error
    typer.echo(plain(f"Wrote {page}, with figures/ and tables/ beside it."))


def explain(
    folder: Folder,
    query_id: Annotated[str, typer.Argument(help="The question's id, as in the queries table.")],
    system: System = None,
    dataset: Dataset = None,
    variant: Annotated[str | None, typer.Option(help="original, gold_removed, foreign or unanswerable.")] = None,
) -> None:
    """Show one question's way through the stages."""
    from rich.console import Console

    from sigmavortex.results.explanation import explain_question
    from sigmavortex.results.run_folder import RunFolder

    explain_question(RunFolder(folder), query_id, Console(), system, dataset, variant)


def export(
    folder: Folder,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Default: export/ in the run's folder.")] = None,
    system: System = None,
    dataset: Dataset = None,
) -> None:
    """Write TREC runs and qrels, and answers in the official formats. Sentence-level support is not predicted."""
    from sigmavortex.results.derived_files import EXPORT_FOLDER, refuse_links
    from sigmavortex.results.export import SUPPORT_NOTE, TREC_NOTE, export_run
    from sigmavortex.results.run_folder import RunFolder
    from sigmavortex.storage import Location

    run = RunFolder(folder)
    place = Location.of(out or run.location)
    if not out:
        refuse_links(place, [EXPORT_FOLDER])
        place /= EXPORT_FOLDER
    for warning in run.warnings:
        typer.echo(warning, err=True)
    try:
        kinds = [file.parent.name for file in export_run(run, place, system, dataset)]
    except OSError as error:
        raise InputError(f"The export cannot be written in {place}: {error}. Choose a folder with --out.") from error
    for kind, note in (("trec", TREC_NOTE), ("predictions", SUPPORT_NOTE)):
        if kind in kinds:
            typer.echo(plain(f"Wrote {kinds.count(kind):,} file(s) in {place / kind}. {note}"))
        else:
            typer.echo(f"No {kind} files: the run has no {'rankings' if kind == 'trec' else 'answers'}.")
