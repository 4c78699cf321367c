"""The `sigmavortex` command. Commands import what they need when they run, so that --help is quick."""

import errno
import io
import signal
import sys
from typing import Annotated

import typer

from sigmavortex import __version__
from sigmavortex.commands import ask, data, fit, results, running, serve, storing
from sigmavortex.errors import InputError
from sigmavortex.terminal import plain

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    running.demo,
    running.run,
    serve.serve,
    storing.index,
    storing.fetch,
    storing.cache,
    fit.fit,
    results.report,
    results.check,
    results.diff,
    results.explain,
    results.export,
    data.score,
    data.inspect,
    ask.ask,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Batch evaluation of retrieval-augmented QA: σ-RAG and VORTEXRAG on Ray, into Parquet."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a legacy terminal has no σ
    # A scheduler's SIGTERM ends Ray as tidily as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except (InputError, OSError) as error:
        is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = (
            ". Make room, for example with `sigmavortex cache`, and run the same command to resume." if is_full else ""
        )
        typer.echo(f"Error: {plain(error)}{advice}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
