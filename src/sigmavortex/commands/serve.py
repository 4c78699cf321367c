"""The command that serves a system's search."""

from contextlib import closing, suppress
from typing import Annotated

import typer

from sigmavortex.commands.running import Cache, JobName, Overrides, Verbose
from sigmavortex.terminal import plain


def serve(
    job: JobName,
    overrides: Overrides = None,
    system: Annotated[str | None, typer.Option(metavar="NAME", help="Which one, if the job has several.")] = None,
    dataset: Annotated[str | None, typer.Option(metavar="NAME", help="Whose corpus, if the job has several.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8001,
    host: Annotated[str, typer.Option(help="Anybody who can reach this address can read the corpus.")] = "127.0.0.1",
    cache: Cache = None,
    verbose: Verbose = False,
) -> None:
    """Serve a system's search at /retrieve, with the protocol of Search-R1's retrieval server."""
    import asyncio

    from rich.console import Console

    from sigmavortex.cache.folders import cache_location
    from sigmavortex.executors.in_process import InProcess
    from sigmavortex.jobs.job_file import load_job, parse_overrides
    from sigmavortex.serving import web
    from sigmavortex.serving.searcher import Searcher, plan_search

    plan = plan_search(load_job(job, parse_overrides(overrides or [])), system, dataset)
    with closing(InProcess(cache_location(cache))) as executor:
        searcher = Searcher(plan, executor, Console(stderr=True))

        def announce(url: str) -> None:
            for note in searcher.notes:
                typer.echo(plain(note), err=True)
            typer.echo(plain(f"Serving {searcher.name} over {searcher.folder.size:,} passages at {url}"))

        with suppress(KeyboardInterrupt):
            asyncio.run(web.serve(searcher, host, port, announce))
