"""The command that fits the `calibrated` profile's weights."""

from typing import Annotated

import typer

from sigmavortex.commands.running import Address, Cache, InProcess, Overrides, Verbose, Workers, planned
from sigmavortex.errors import InputError
from sigmavortex.terminal import plain

_COLUMNS = {
    "questions": ("Questions", "{:,}"),
    "recall_at_5": ("Recall@5", "{:.1%}"),
    "context_recall": ("Context recall", "{:.1%}"),
    "context_size": ("Context size", "{:.2f}"),
    "evidence_auroc": ("AUROC", "{:.3f}"),
}


def fit(
    job: Annotated[
        str, typer.Argument(metavar="JOB", help="A job file with labelled data sets, or the built-in `fit`.")
    ],
    out: Annotated[str, typer.Option(metavar="PATH", help="The file to write, for `calibrated.weights`.")],
    overrides: Overrides = None,
    answers: Annotated[int, typer.Option(min=0, help="Questions that the reader answers, to fit `confidence`.")] = 400,
    cache: Cache = None,
    address: Address = None,
    in_process: InProcess = False,
    workers: Workers = None,
    verbose: Verbose = False,
) -> None:
    """Fit the calibrated profile's weights on a job's gold passages, and print how they cross-validate."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from sigmavortex.cache.folders import cache_location
    from sigmavortex.executors.opening import Where, open_executor
    from sigmavortex.fitting import fit as fitting
    from sigmavortex.storage import Location

    target, store = Location.of(out), cache_location(cache)
    if target.exists() and (target.fs.isdir(target.url) or b'"checksum"' not in target.read_bytes()):
        raise InputError(f"{target} exists and holds no weights. Give --out the name of a new file.")
    plan = fitting.for_fitting(planned(job, overrides))
    with open_executor(store, Where(address, in_process, workers)) as executor:
        weights = fitting.fit(plan, executor, store, Console(stderr=True), answers)
    target.write_bytes(weights.as_text().encode())
    for switches, datasets in weights.about["cross_validation"].items():
        table = Table("Data set", *(title for title, _ in _COLUMNS.values()), title=f"Cross-validated: {switches}")
        for name, row in datasets.items():
            table.add_row(Text(plain(name)), *(form.format(row[key]) for key, (_, form) in _COLUMNS.items()))
        Console().print(table)
    if read := weights.about.get("confidence"):
        aurocs = ", ".join(
            f"{auroc} from the {signals.replace('+', ' and the ')}" for signals, auroc in read["auroc"].items()
        )
        typer.echo(f"On {read['answers']:,} answers, `confidence` has a cross-validated AUROC of {aurocs}.")
    typer.echo(plain(f"Wrote {target}. Use it with calibrated.weights={target}"))
