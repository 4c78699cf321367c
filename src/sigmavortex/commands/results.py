"""The commands that read run folders."""

import re
from typing import Annotated

import typer

from sigmavortex.errors import InputError
from sigmavortex.terminal import plain

# Text, not Path, which would turn s3://bucket into s3:/bucket.
Folder = Annotated[str, typer.Argument(metavar="DIR", help="A run folder, local or s3://.")]
Systems = Annotated[
    list[str] | None,
    typer.Option(
        "--system", metavar="SYSTEM", help="Only this system, or the configuration with this label. Repeatable."
    ),
]
Datasets = Annotated[
    list[str] | None, typer.Option("--dataset", metavar="NAME", help="Only this data set. Repeatable.")
]
EXIT_REGRESSION = 4
_VARIANTS = "original, gold_removed, foreign or unanswerable."


def report(
    folders: Annotated[list[str], typer.Argument(metavar="DIR...", help="Run folders. The first is the reference.")],
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Default: the run's folder, or comparison/ in the first run's.")
    ] = None,
    ours: Annotated[
        str | None, typer.Option(metavar="SYSTEM", help="Your system, which is tested against each of the others.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="SYSTEM", help="The system to test the others against. Default: the job's.")
    ] = None,
    systems: Systems = None,
    datasets: Datasets = None,
    metrics: Annotated[
        list[str] | None,
        typer.Option("--metric", metavar="NAME", help="A metric for the main table and the figures. Repeatable."),
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option("--name", metavar="NAME=TEXT", help="What to print for a system, data set or metric. Repeatable."),
    ] = None,
    groups: Annotated[
        list[str] | None,
        typer.Option("--group", metavar="HEADING=SYSTEM,...", help="A group of the main table's rows. Repeatable."),
    ] = None,
    published: Annotated[
        bool | None, typer.Option(help="Show published figures beside the run's. Default: where they apply.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Write just this table or figure, such as main, and no page. Repeatable."),
    ] = None,
) -> None:
    """Build the HTML report, with its figures and tables as files, the main table too. Several runs share one."""
    from sigmavortex.results.joined_runs import with_joined
    from sigmavortex.results.stored.derived_files import COMPARISON_FOLDER, refuse_links
    from sigmavortex.results.stored.run_folder import RunFolder
    from sigmavortex.storage import Location

    runs = [RunFolder(folder) for folder in folders]
    from sigmavortex.results.report import write_only, write_report  # after the check, as matplotlib is slow to import
    from sigmavortex.results.report.options import ReportOptions, parse_groups, parse_names

    options = ReportOptions(
        ours=ours,
        baseline=baseline,
        systems=systems or (),
        datasets=datasets or (),
        metrics=[name.strip() for listed in metrics or () for name in listed.split(",")],
        names=parse_names(names or (), with_joined(runs)),
        groups=parse_groups(groups or (), with_joined(runs)),
        published=published,
    )
    place = Location.of(out or runs[0].location)
    if len(runs) > 1 and not out:
        refuse_links(place, [COMPARISON_FOLDER])
        place /= COMPARISON_FOLDER
    for run in runs:
        for warning in run.warnings:
            typer.echo(plain(f"{run.location.name}: {warning}"), err=True)
    try:
        if only:
            written = ", ".join(map(str, write_only(only, runs, place, options)))
        else:
            written = f"{write_report(runs, place, options=options)}, with figures/ and tables/ beside it"
    except OSError as error:
        raise InputError(f"The report cannot be written in {place}: {error}. Choose a folder with --out.") from error
    typer.echo(plain(f"Wrote {written}."))


def check(
    folder: Annotated[str, typer.Argument(metavar="NEW", help="The run to check.")],
    against: Annotated[str, typer.Option(metavar="OLD", help="The run that it should be as good as.")],
    max_drop: Annotated[
        list[str], typer.Option(metavar="METRIC=AMOUNT", help="How much worse it may get, as in em=0.02. Repeatable.")
    ],
    systems: Systems = None,
    datasets: Datasets = None,
) -> None:
    """Exit with 4 if a system scores worse on a data set than it did in an older run."""
    from sigmavortex.results.regressions import check_runs
    from sigmavortex.results.stored.run_folder import RunFolder

    pairs = [
        re.fullmatch(r"\s*(.+?)\s*=\s*(\d+\.?\d*|\.\d+)\s*", pair) for listed in max_drop for pair in listed.split(",")
    ]
    if not all(pairs):
        raise InputError("Write --max-drop as METRIC=AMOUNT, such as em=0.02 for two points of exact match.")
    max_drops = {pair[1]: float(pair[2]) for pair in filter(None, pairs)}
    outcomes = check_runs(RunFolder(folder), RunFolder(against), max_drops, systems or (), datasets or ())
    for outcome in outcomes:
        typer.echo(plain(outcome))
    if any(outcome.is_regression for outcome in outcomes):
        raise typer.Exit(EXIT_REGRESSION)


def diff(
    folder: Folder,
    first: Annotated[str, typer.Argument(metavar="A", help="A system, or a configuration's label.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another.")],
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="What decides a win. Default: em, or else a recall.")
    ] = None,
    datasets: Datasets = None,
    variant: Annotated[str, typer.Option(help=_VARIANTS)] = "original",
    limit: Annotated[int, typer.Option(min=0, help="How many of each system's wins to print.")] = 5,
    out: Annotated[
        str | None, typer.Option(metavar="PATH", help="An .html file or a folder. Default: diff/ in the run's folder.")
    ] = None,
) -> None:
    """List the questions that each of two systems wins, and write a page on which to read them."""
    from rich.console import Console

    from sigmavortex.results.diff.questions import Diff
    from sigmavortex.results.diff.terminal import print_diff
    from sigmavortex.results.stored.run_folder import RunFolder
    from sigmavortex.storage import Location

    compared = Diff(RunFolder(folder), first, second, metric, datasets or (), variant)
    print_diff(compared, Console(), limit)
    from sigmavortex.results.diff.page import write_diff  # after the printing, as it is slow to import

    try:
        page = write_diff(compared, Location.of(out) if out else None)
    except OSError as error:
        raise InputError(f"The page cannot be written: {error}. Choose a place with --out.") from error
    typer.echo(plain(f"\nWrote {page}, with a CSV file beside it. Both hold the data sets' text."))


def explain(
    folder: Folder,
    query_id: Annotated[str, typer.Argument(help="The question's id, as in the queries table.")],
    systems: Systems = None,
    datasets: Datasets = None,
    variants: Annotated[list[str] | None, typer.Option("--variant", help=f"{_VARIANTS} Repeatable.")] = None,
) -> None:
    """Show one question's way through the stages."""
    from rich.console import Console

    from sigmavortex.results.explain.explanation import explain_question
    from sigmavortex.results.stored.run_folder import RunFolder

    explain_question(RunFolder(folder), query_id, Console(), systems or (), datasets or (), variants or ())


def export(
    folder: Folder,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Default: export/ in the run's folder.")] = None,
    systems: Systems = None,
    datasets: Datasets = None,
    trajectories: Annotated[
        bool,
        typer.Option("--trajectories", help="Write the reader's dialogues instead, as JSON Lines for fine-tuning."),
    ] = False,
) -> None:
    """Write TREC runs and qrels, and answers in the official formats. Sentence-level support is not predicted."""
    from sigmavortex.results.export import SUPPORT_NOTE, TREC_NOTE, export_run
    from sigmavortex.results.stored.derived_files import EXPORT_FOLDER, refuse_links
    from sigmavortex.results.stored.run_folder import RunFolder
    from sigmavortex.storage import Location

    run = RunFolder(folder)
    place = Location.of(out or run.location)
    if not out:
        refuse_links(place, [EXPORT_FOLDER])
        place /= EXPORT_FOLDER
    for warning in run.warnings:
        typer.echo(warning, err=True)
    try:
        kinds = [file.parent.name for file in export_run(run, place, systems or (), datasets or (), trajectories)]
    except OSError as error:
        raise InputError(f"The export cannot be written in {place}: {error}. Choose a folder with --out.") from error
    if trajectories:
        if not kinds:
            raise InputError(
                "The run has no dialogues for these systems. They need a reader and the table `traces`, which a job "
                "with a sweep has only for methods unless it sets `traces: true`. Runs before format 3 have none."
            )
        typer.echo(plain(f"Wrote {len(kinds):,} file(s) in {place / 'trajectories'}."))
        return
    for kind, note in (("trec", TREC_NOTE), ("predictions", SUPPORT_NOTE)):
        if kind in kinds:
            typer.echo(plain(f"Wrote {kinds.count(kind):,} file(s) in {place / kind}. {note}"))
        else:
            typer.echo(f"No {kind} files: the run has no {'rankings' if kind == 'trec' else 'answers'}.")
