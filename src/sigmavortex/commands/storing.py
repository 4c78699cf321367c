"""The commands that look after what runs share: indices and the cache."""

import time
from pathlib import Path
from typing import Annotated

import typer

from sigmavortex.commands.running import Address, Cache, InProcess, JobName, Overrides, Verbose, Workers, planned
from sigmavortex.errors import InputError, unknown
from sigmavortex.terminal import plain

_DAY = 86_400


def index(
    job: JobName,
    out: Annotated[str, typer.Option(metavar="DIR", help="The index's folder, local or s3://, for `index.path`.")],
    overrides: Overrides = None,
    embeddings: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The encoder's vectors, one for each corpus row: a .npy, a flat FAISS index or a memmap.",
        ),
    ] = None,
    cache: Cache = None,
    address: Address = None,
    in_process: InProcess = False,
    workers: Workers = None,
    verbose: Verbose = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the index's size, and build nothing.")] = False,
) -> None:
    """Index a job's corpora once, for many jobs. The same command resumes, or adds what other systems need."""
    from rich.console import Console

    plan = planned(job, overrides)
    from sigmavortex.cache.folders import cache_location
    from sigmavortex.executors import opening
    from sigmavortex.indexing import index_job
    from sigmavortex.running import preview
    from sigmavortex.storage import Location

    target, store = Location.of(out), cache_location(cache)
    plan = index_job.with_index_folder(plan, target)
    vectors = index_job.open_embeddings(plan, embeddings) if embeddings else None
    if dry_run:
        typer.echo(plain("\n".join(preview.index_sizes(plan.resolve_models()))))
        return
    with opening.open_executor(store, opening.Where(address, in_process, workers)) as executor:
        folders = index_job.build_named(plan, executor, store, Console(stderr=True), vectors)
    for name, folder in folders.items():
        typer.echo(plain(f"{name}: {folder.size:,} passages, shards: {len(folder.shards):,}"))
    typer.echo(plain(f"Wrote {target}. Use it with index.path={target}"))


def fetch(job: JobName, overrides: Overrides = None) -> None:
    """Download a job's models and data sets, so that it can run on machines without internet."""
    plan = planned(job, overrides).resolve_models()

    from sigmavortex.models import engines, resolving

    for dataset in plan.datasets:
        typer.echo(plain(f"data set {dataset.name}: {len(dataset.questions):,} questions"))
    for model in plan.models:
        if model.is_loaded_here:
            # The int8 form needs no download, and a machine with a GPU has no use for it.
            resolving.prepare(engines.in_stock_library(model))
            typer.echo(plain(f"{model.label}: revision {model.revision}"))
    typer.echo("Machines that share $HF_HOME and $SIGMAVORTEX_HOME with this one can run it with HF_HUB_OFFLINE=1.")


def cache(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Only entries whose names start so, such as reader or index."),
    ] = None,
    older_than: Annotated[
        float | None, typer.Option(metavar="DAYS", min=0, help="Only entries last written this long ago. 0: all.")
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Remove the chosen entries or, with no choice, killed runs' leftovers.")
    ] = False,
    cache: Cache = None,
) -> None:
    """Show what the cache holds, or prune it. What is removed is computed again when next needed."""
    from rich.filesize import decimal

    from sigmavortex.cache.contents import LEFTOVERS, contents, remove
    from sigmavortex.cache.folders import cache_location

    store = cache_location(cache)
    if cache and not store.exists():
        raise InputError(f"No such folder: {store}.")
    items = contents(store, with_copies=not cache)
    for name in names or []:
        if not name or not any(item.name.startswith(name) for item in items):
            raise unknown("cache entry", name, {item.name.partition("-")[0] for item in items} or {"none"})
    starts = tuple(names or [LEFTOVERS if prune and older_than is None else ""])
    before = time.time() - older_than * _DAY if older_than else float("inf")
    chosen = [item for item in items if item.name.startswith(starts) and item.written <= before]
    for item in chosen:
        day = time.strftime("%Y-%m-%d", time.localtime(item.written))
        typer.echo(plain(f"{item.name:<34} {decimal(item.size):>10}  {day}  {item.about}".rstrip()))
    if prune:
        remove(chosen, store)
    size = decimal(sum(item.size for item in chosen))
    typer.echo(plain(f"Removed {size} from {store}" if prune else f"{size} in {store}"))
