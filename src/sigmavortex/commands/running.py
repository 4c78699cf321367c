"""The commands that run jobs."""

import shlex
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from sigmavortex.log import start_logging
from sigmavortex.terminal import plain

if TYPE_CHECKING:
    from sigmavortex.jobs.plan import Plan

JobName = Annotated[
    str,
    typer.Argument(
        metavar="JOB",
        help="A job file, or a built-in job: demo, benchmark, multi_hop, ablation, sigma_sweep, pr_curves, "
        "worked_cases, cluster, flashrag, agents.",
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[KEY=VALUE]...",
        help="Changes to the job, such as limit=50, reader=null or sigma.n=3.",
        show_default=False,
    ),
]
Out = Annotated[
    str | None, typer.Option(metavar="DIR", help="The run's folder, local or s3://. Default: one under results/.")
]
Cache = Annotated[
    str | None, typer.Option(metavar="DIR", help="Model calls and indices. Default: in the user's cache folder.")
]
Address = Annotated[
    str | None, typer.Option(metavar="RAY_ADDRESS", help="Join this Ray cluster. Default: start one on loopback.")
]
InProcess = Annotated[bool, typer.Option("--in-process", help="Run without Ray, as the library does.")]
Workers = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="The cores to use here, or the workers on a cluster. Default: all."),
]
Verbose = Annotated[
    bool,
    typer.Option(
        "--verbose",
        callback=lambda is_on: start_logging() if is_on else None,
        help="Log the phases, the models' keys and replicas, the cache's hits, and each request that a server refuses.",
    ),
]
# A run that finished with failed rows.
EXIT_FAILED_ROWS = 3


def planned(job: str, overrides: list[str] | None) -> "Plan":
    from sigmavortex.jobs.job_file import load_job, parse_overrides

    loaded = load_job(job, parse_overrides(overrides or []))
    from sigmavortex.jobs.plan import make_plan  # after the check of the file, as it is slow to import

    return make_plan(loaded)


def run(
    job: JobName,
    overrides: Overrides = None,
    out: Out = None,
    cache: Cache = None,
    address: Address = None,
    in_process: InProcess = False,
    workers: Workers = None,
    verbose: Verbose = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the job, print its size and cost, and call no model.")
    ] = False,
) -> None:
    """Run a job into a folder of Parquet tables and a report. The same command resumes an unfinished run."""
    from rich.console import Console

    plan, console = planned(job, overrides), Console()

    from sigmavortex.cache.folders import cache_location
    from sigmavortex.executors.opening import Where

    where = Where(address, in_process, workers)
    if dry_run:
        from sigmavortex.running.preview import describe, resolve_without_calls

        typer.echo(plain(describe(resolve_without_calls(plan, where))))
        return

    from sigmavortex.running.runner import run_plan

    command = shlex.join(["sigmavortex", *sys.argv[1:]])
    try:
        location = run_plan(plan, out, cache_location(cache), Console(stderr=True), where, command)
    except KeyboardInterrupt:
        typer.echo("Interrupted. Run the same command to resume.", err=True)
        raise
    from sigmavortex.results.stored.run_folder import RunFolder
    from sigmavortex.results.terminal_summary import print_summary

    finished = RunFolder(location)
    print_summary(finished, console)
    typer.echo(plain(f"Wrote {location}" + (". Open report.html there." if plan.job.report else "")))
    if finished.record.failed:
        raise typer.Exit(EXIT_FAILED_ROWS)


def demo(out: Out = None, cache: Cache = None, verbose: Verbose = False) -> None:
    """Run all eight stages on a small, model-written multi-hop set."""
    from sigmavortex.locations import BUILTIN

    run(str(BUILTIN / "jobs" / "demo.yaml"), out=out, cache=cache)
