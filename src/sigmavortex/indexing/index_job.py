"""Building a job's indices in a folder of the user's, once for many jobs."""

from pathlib import Path

from rich.console import Console

from sigmavortex.errors import InputError
from sigmavortex.executors.executor import Executor
from sigmavortex.executors.progress import bar
from sigmavortex.executors.tally import Tally
from sigmavortex.index.folder import IndexFolder
from sigmavortex.indexing import building as indexing
from sigmavortex.indexing.embeddings import Embeddings, encode_sample
from sigmavortex.indexing.named_index import IMPORTED, Vectors, bound, corpus_location, encoders_of
from sigmavortex.jobs.plan import Plan
from sigmavortex.running.runner import build_indices, placed_on
from sigmavortex.storage import Location
from sigmavortex.terminal import plain


def into(plan: Plan, out: Location) -> Plan:
    """The plan with `out` as its index. Refuses what needs no model to be refused."""
    if out.fs.isfile(out.url):
        raise InputError(f"{out} is a file. --out takes a folder.")
    return plan.with_index(str(out))


def importable(plan: Plan, path: Path) -> Embeddings:
    corpora = {dataset.corpus_fingerprint: dataset.corpus for dataset in plan.datasets}.values()
    if len(corpora) > 1 or any(not corpus.file or corpus.held for corpus in corpora):
        raise InputError("--embeddings needs one corpus that is a table of passages: `corpus: FILE`, no distractors.")
    if len(encoders := encoders_of(plan)) != 1:
        raise InputError(f"--embeddings needs a job whose systems use one encoder, and these use {len(encoders)}.")
    return Embeddings(path)


def build_named(
    plan: Plan, executor: Executor, cache: Location, console: Console, embeddings: Embeddings | None = None
) -> dict[str, IndexFolder]:
    """Adds to the plan's `index.path` whatever its systems need and the folder lacks. By data set."""
    plan = placed_on(plan, executor, kinds=("encoder", "parser"))
    for dataset in plan.datasets:
        location = corpus_location(str(plan.job.index.path), dataset)
        folder = indexing.stored_passages(dataset, plan.job.index, location)
        executor.check_shared(location / "index.json")
        if embeddings:
            _import(plan, folder, embeddings, executor, console)
        for encoder in encoders_of(plan):
            if not Vectors.stored(location, encoder):
                Vectors.of(encoder).record(location, encoder)
    plan = bound(plan)
    for note in plan.notes:
        console.print(plain(note), markup=False, highlight=False)
    return build_indices(plan, executor, cache, console, Tally())


def _import(plan: Plan, folder: IndexFolder, embeddings: Embeddings, executor: Executor, console: Console) -> None:
    (encoder,) = encoders_of(plan)
    vectors = Vectors.of(encoder)._replace(key=embeddings.key(), made=IMPORTED)
    if (held := Vectors.stored(folder.location, encoder)) and held != vectors:
        raise InputError(f"{folder.location} already holds other vectors of the {encoder.label}. Choose another --out.")
    part = vectors.part(encoder)
    if lacking := folder.lacks(part):
        rows = embeddings.rows_for(plan.datasets[0].corpus, folder)
        executor.use_shards(len(folder.shards))
        ((sample, encoded),) = executor.map(encode_sample, [(folder, encoder)])
        embeddings.check_against(rows[sample], encoded, encoder)
        with bar(console, "Importing vectors", folder.size, folder.size - folder.count(lacking)) as advance:
            embeddings.write(folder, part, rows, advance)
    vectors.record(folder.location, encoder)
